-- Replies with the version of the stored format, which it first sets if ARGV[1] is one, or 0 if there
-- is no store. KEYS[5] holds the version, and KEYS[6] is never there.
--
-- It also tries each command that the other scripts use. One that a user's ACL forbids would stop
-- them half way.
local version, scratch = KEYS[5], KEYS[6]
evenIfFull()
for _, command in ipairs{
  {'EXISTS'}, {'GET'}, {'HGET', ''}, {'HMGET', ''}, {'HEXISTS', ''}, {'HDEL', ''}, {'ZREM', ''}, {'ZCARD'}, {'ZSCORE', ''},
  {'ZCOUNT', 0, 0}, {'ZRANGE', 0, 0}, {'ZRANGEBYLEX', '-', '+'}, {'ZREMRANGEBYRANK', 0, 0}, {'ZADD', 'XX', 0, ''},
  {'SET', '', 'XX'}, {'HSETNX', '', ''}, {'HDEL', ''}, {'HSET', '', ''}, {'HDEL', ''},
} do
  local reply = redis.pcall(command[1], scratch, unpack(command, 2))
  if type(reply) == 'table' and reply.err then
    return redis.error_reply('ERR the user needs the command ' .. command[1] .. ': ' .. reply.err)
  end
end
clock()
-- After a restart without persistence, jobs may be there again before the version is.
local found = call('GET', version) or call('EXISTS', lanes, KEYS[7]) > 0 and '1'
if ARGV[1] ~= '' then call('SET', version, found or ARGV[1], 'NX') end
return tonumber(found or ARGV[1]) or 0
