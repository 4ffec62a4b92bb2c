-- Reserves a batch: first the jobs whose reservations have lapsed, then the front of the list. A script
-- is one step, so a job is always in exactly one place. Payloads are moved as bytes, and never decoded.
local ready, delayed, reserved, notify = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local now, lapsedLow, lapsedHigh, score = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local limit, room = tonumber(ARGV[5]), tonumber(ARGV[6])

-- These reads stop at a key of the wrong type, before anything is written. A first write that frees
-- memory lets the script go on when Redis is full.
redis.call('LLEN', ready)
local due = redis.call('ZRANGEBYSCORE', delayed, '-inf', now, 'LIMIT', 0, limit)
local lapsed = redis.call('ZRANGEBYSCORE', reserved, lapsedLow, lapsedHigh, 'LIMIT', 0, limit)
redis.call('ZREM', delayed, '')

local function append(job)
  redis.call('RPUSH', ready, job)
  if notify then redis.call('RPUSH', notify, 1) end
end

for _, job in ipairs(due) do
  redis.call('ZREM', delayed, job)
  append(job)
end

local jobs = {}
for _, job in ipairs(lapsed) do
  if room <= 0 then break end
  redis.call('ZADD', reserved, score, job)
  jobs[#jobs + 1], room = job, room - #job
end

local popped = 0
while #jobs < limit and popped < limit and room > 0 do
  local job = redis.call('LPOP', ready)
  if not job then break end
  popped = popped + 1
  if redis.call('ZADD', reserved, 'NX', score, job) == 1 then
    jobs[#jobs + 1], room = job, room - #job
  elseif redis.call('ZADD', delayed, 'NX', now + 1, job) == 0 then
    -- A job with the very same bytes is reserved, and a set cannot hold both. So this one waits.
    append(job)
  end
end
if notify and popped > 0 then redis.call('LTRIM', notify, popped, -1) end
return jobs
