-- The usual push: small jobs without keys, for one lane and one due time. It does what apply.lua
-- would, and stands apart from common.lua because setting that up costs as much as a push.
--
-- KEYS: the bodies, the set of lanes, the receipt, and the lane's set.
-- ARGV: the receipt's life, '1' if the due time is fixed, its milliseconds, and then ID, body, ...
-- It replies 0, having done nothing, if an ID exists and this request is not the reason.
local call, ids, scores, due = redis.call, {}, {}, ARGV[3]
for i = 4, #ARGV, 2 do ids[i / 2 - 1] = ARGV[i] end
for _, body in ipairs(call('HMGET', KEYS[1], unpack(ids))) do
  if body then return call('EXISTS', KEYS[3]) end
end
local issued = redis.pcall('SET', KEYS[3], '', 'NX', 'PX', ARGV[1])
if not issued or issued.err then return call('EXISTS', KEYS[3]) == 1 and 1 or issued end

if ARGV[2] ~= '1' then
  local time = call('TIME')
  local now = time[1] * 1000 + time[2] / 1000
  due = string.format('%d', due == '0' and math.floor(now) or math.ceil(now) + due)
end
for i = 1, #ids do scores[2 * i - 1], scores[2 * i] = due, ids[i] end
call('HSET', KEYS[1], unpack(ARGV, 4))
call('ZADD', KEYS[4], unpack(scores))

local name = string.sub(KEYS[4], #KEYS[2] + 2)
local head = call('ZSCORE', KEYS[2], name)
if not head or due + 0 < head + 0 then
  call('ZADD', KEYS[2], due, name)
  redis.pcall('PUBLISH', KEYS[2], '')
end
return 1
