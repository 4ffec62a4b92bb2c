-- Takes one step on each of some reserved jobs, if its score shows that the reservation is still ours.
-- Returns 1 for each that was not, so a request that is sent twice takes effect once.
local ready, delayed, reserved, notify = KEYS[1], KEYS[2], KEYS[3], KEYS[4]

local stale = {}
for i = 1, #ARGV, 5 do
  local op, job, ours, score, released = ARGV[i], ARGV[i + 1], ARGV[i + 2], ARGV[i + 3], ARGV[i + 4]
  local held = redis.call('ZSCORE', reserved, job)
  held = held and string.find(ours, ' ' .. held .. ' ', 1, true)
  stale[#stale + 1] = held and 0 or 1
  if held then
    redis.call('ZREM', reserved, job) -- as the first write, it lets the script go on when Redis is full
    if op == 'renew' then
      redis.call('ZADD', reserved, score, job)
    elseif op == 'release' then
      redis.call('ZADD', delayed, score, released)
    elseif op == 'give back' then
      redis.call('LPUSH', ready, job)
      if notify then redis.call('RPUSH', notify, 1) end
    end
  end
end
return stale
