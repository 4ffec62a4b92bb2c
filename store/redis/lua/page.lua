-- Reads pages of jobs and, with a lease, claims them.
--
-- Arguments: the lease, or '' to only read; the byte limit, or 0 for no large payloads; and the picks.
-- A pick is its limit and its number of ranges. A range is the position after which it starts, and a
-- list of key numbers: for each lane that of its set, and that of its set of running jobs.
-- The reply has, for each range that gave jobs: its number, IDs with due times, lane numbers if there
-- are several, bodies, stamps, and the large payloads.
local lease, budget = tonumber(arg()), tonumber(arg())
local payloads = budget > 0
local now, nowUp = clock()

-- rankAfter is the rank of a lane's first job behind a position.
local function rankAfter(key, due, id)
  if due == '' then return 0 end
  local low, high = call('ZCOUNT', key, '-inf', '(' .. due), call('ZCOUNT', key, '-inf', due)
  while low < high do
    local middle = math.floor((low + high) / 2)
    if call('ZRANGE', key, middle, middle)[1] <= id then low = middle + 1 else high = middle end
  end
  return low
end

-- read returns a lane's next jobs as ID, due, ID, due, and so on.
local function read(lane, count)
  local stop = math.min(lane.next + count, lane.stop)
  if stop <= lane.next then return {} end
  local entries = call('ZRANGE', lane.key, lane.next, stop - 1, 'WITHSCORES')
  lane.next = stop
  return entries
end

-- merge returns the first jobs of several lanes, and which lane each is from.
local function merge(open, limit)
  local entries, from = {}, {}
  local function advance(lane)
    if lane.i + 2 > #lane.entries then
      lane.entries, lane.i = read(lane, math.ceil(limit / #open) + 4), -1
    end
    lane.i = lane.i + 2
    lane.id, lane.due = lane.entries[lane.i], tonumber(lane.entries[lane.i + 1])
  end
  for _, lane in ipairs(open) do
    lane.entries, lane.i = {}, -1
    advance(lane)
  end
  while #from < limit do
    local first
    for i = 1, #open do
      local lane = open[i]
      if lane.id and (not first or lane.due < first.due or lane.due == first.due and lane.id < first.id) then first = lane end
    end
    if not first then break end
    local n = #from + 1
    from[n], entries[2 * n - 1], entries[2 * n] = first.number, first.id, first.entries[first.i + 1]
    advance(first)
  end
  return entries, from
end

-- within returns how many of the bodies the byte limit allows, and their large payloads.
local function within(ids, bodies)
  local big = {}
  for i = 1, payloads and #ids or 0 do
    local body = bodies[i]
    if body and #body >= 4 then
      local a, b, c, d = string.byte(body, 1, 4)
      local size = ((a * 256 + b) * 256 + c) * 256 + d
      if size > 16384 then big[#big + 1] = call('HGET', large, ids[i]) end
      budget = budget - size
      if budget <= 0 then return i, big end
    end
  end
  return #ids, big
end

-- claim moves the first count jobs to the running sets. Most stamps are alike, or absent.
local leaseEnd = lease and whole(nowUp + lease)
local claimed = {[false] = struct.pack('>BI6I4', 1, 1, 1)}
local function claim(open, ids, from, old, count)
  local new = {}
  for i = 1, count do
    local stamp, lane = old[i], open[from[i] or 1]
    if not claimed[stamp] then
      local ok, _, rev, claims = pcall(struct.unpack, '>BI6I4', stamp)
      claimed[stamp] = ok and struct.pack('>BI6I4', 1, rev + 1, claims + 1) .. string.sub(stamp, 12) or claimed[false]
    end
    new[2 * i - 1], new[2 * i] = ids[i], claimed[stamp]
    local n = lane.taken + 1
    lane.taken, lane.scores[2 * n - 1], lane.scores[2 * n] = n, leaseEnd, ids[i]
  end
  for _, lane in ipairs(open) do
    if lane.taken > 0 then
      call('ZREMRANGEBYRANK', lane.key, lane.start, lane.start + lane.taken - 1)
      each('ZADD', lane.running, lane.scores, 1, 2 * lane.taken)
      relist(lane.key)
      relist(lane.running)
    end
  end
  each('HSET', stamps, new, 1, 2 * count)
end

local function page(number, due, id, first, last, limit)
  local open = {}
  for i = first, last, 2 do
    local key = KEYS[tonumber(ARGV[i])]
    local start = rankAfter(key, due, id)
    open[#open + 1] = {
      number = #open + 1, key = key, running = KEYS[tonumber(ARGV[i + 1])], start = start, next = start, taken = 0, scores = {},
      stop = lease and call('ZCOUNT', key, '-inf', whole(now)) or math.huge,
    }
  end
  local entries, from
  if #open == 1 then entries, from = read(open[1], limit), {} else entries, from = merge(open, limit) end
  local ids = {}
  for i = 1, #entries / 2 do ids[i] = entries[2 * i - 1] end
  local bodies = each('HMGET', jobs, ids, 1, #ids)
  local count, big = within(ids, bodies)
  for i = #ids, count + 1, -1 do bodies[i] = nil end
  local old = each('HMGET', stamps, ids, 1, count)
  if lease then claim(open, ids, from, old, count) end
  return count, {number, entries, from, bodies, old, big}
end

local reply, number = {}, 0
while at < #ARGV do
  local limit = tonumber(arg())
  for _ = 1, tonumber(arg()) do
    local due, id = arg(), arg()
    local first, last = list()
    if limit > 0 and (budget > 0 or not payloads) then
      local count, part = page(number, due, id, first, last, limit)
      if count > 0 then limit, reply[#reply + 1] = limit - count, part end
    end
    number = number + 1
  end
end
return reply
