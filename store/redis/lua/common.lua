-- The start of every script but push.lua. Redis runs a script as one step, so none of them needs a lock.
--
-- The fixed keys come first, and the sorted sets of the lanes concerned follow. A lane's set has job
-- IDs, scored by due time. Its key ends in its name in the set of lanes, which is scored by the head.
local jobs, stamps, large, lanes = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local call = redis.call

-- Arguments are read in order. A list is its length and then its values.
local at = 0
local function arg()
  at = at + 1
  return ARGV[at]
end
local function list()
  local first = at + 2
  at = at + 1 + ARGV[at + 1]
  return first, at
end

-- each runs a command on values[first..last], in pieces that unpack can take, and joins the replies.
local function each(command, key, values, first, last)
  if last - first < 4000 then
    return last < first and {} or call(command, key, unpack(values, first, last))
  end
  local all = {}
  for i = first, last, 4000 do
    local reply = call(command, key, unpack(values, i, math.min(i + 3999, last)))
    if type(reply) == 'table' then
      for k = 1, #reply do all[#all + 1] = reply[k] end
    end
  end
  return all
end

-- clock returns the time in milliseconds, rounded down and up.
local function clock()
  local time = call('TIME')
  local millis = time[1] * 1000 + time[2] / 1000
  return math.floor(millis), math.ceil(millis)
end

-- Lua would write a large number with an exponent.
local function whole(number) return string.format('%.0f', number) end

local function nameOf(laneKey) return string.sub(laneKey, #lanes + 2) end

-- relist brings a lane's entry in the set of lanes up to date.
local function relist(laneKey)
  local head = call('ZRANGE', laneKey, 0, 0, 'WITHSCORES')[2]
  if head then
    call('ZADD', lanes, head, nameOf(laneKey))
  else
    call('ZREM', lanes, nameOf(laneKey))
  end
end

-- With its memory full, Redis refuses a script only if the first write could use more. This write
-- cannot, so the script goes on.
local function evenIfFull() call('HDEL', jobs, '') end
