-- Reads jobs by ID and by key. Arguments: '1' for large payloads too, a list of IDs, a list of keys.
-- The reply has lists of IDs, bodies, stamps, large payloads and due times.
--
-- The caller learns the jobs' lanes from a first reply. It asks again for their due times, with a key
-- number for each job at the end of the arguments.
local payloads = arg() == '1'
local ids = {}
local first, last = list()
for i = first, last do ids[#ids + 1] = ARGV[i] end
for _, id in ipairs(each('HMGET', KEYS[5], ARGV, list())) do
  if id then ids[#ids + 1] = id end
end
local dues = {}
for i = 1, math.min(#ARGV - at, #ids) do dues[i] = call('ZSCORE', KEYS[tonumber(ARGV[at + i])], ids[i]) end
return {
  ids, each('HMGET', jobs, ids, 1, #ids), each('HMGET', stamps, ids, 1, #ids),
  payloads and each('HMGET', large, ids, 1, #ids) or {}, dues,
}
