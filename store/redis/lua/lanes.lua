-- Replies with the time, every lane's name and head, and the total and due count of each lane in KEYS.
local now = clock()
local counts = {}
for i = 5, #KEYS do
  counts[#counts + 1] = call('ZCARD', KEYS[i])
  counts[#counts + 1] = call('ZCOUNT', KEYS[i], '-inf', whole(now))
end
return {now, call('ZRANGE', lanes, 0, -1, 'WITHSCORES'), counts}
