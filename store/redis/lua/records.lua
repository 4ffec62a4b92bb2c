-- Replies with the time, and the names and values of the records between two names.
local found = call('ZRANGEBYLEX', KEYS[6], ARGV[1], ARGV[2])
return {(clock()), found, each('HMGET', KEYS[5], found, 1, #found)}
