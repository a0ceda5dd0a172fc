-- A Wireshark dissector for the cable of Weft's NTB. docs/reference/devices/ntb.md has the format.

local HEADER_BYTES = 24
local WRITE, READ, COMPLETION, LINK_UP, LINK_DOWN = 1, 2, 3, 4, 5
local NOWHERE, MEMORY, REGISTER, SCRATCHPAD, DOORBELL, FAULT = 0, 1, 2, 3, 4, 5
local FIRST_SCRATCHPAD, FIRST_SKYLAKE_DOORBELL = 0x80, 0x4100

-- A copy that is installed may have been loaded already.
if pcall(Field.new, "ntb.type") then return end
local ntb = Proto("ntb", "Weft's non-transparent bridge")

local TYPES = {
  [WRITE] = "Write", [READ] = "Read", [COMPLETION] = "Completion",
  [LINK_UP] = "Link up", [LINK_DOWN] = "Link down",
}
local TARGETS = {
  [NOWHERE] = "Miss", [MEMORY] = "Memory", [REGISTER] = "Register", [SCRATCHPAD] = "Scratchpad",
  [DOORBELL] = "Doorbell", [FAULT] = "Lost to a fault",
}

local fields = {
  type = ProtoField.uint8("ntb.type", "Type", base.DEC, TYPES),
  target = ProtoField.uint8("ntb.target", "Target", base.DEC, TARGETS),
  generation = ProtoField.uint8("ntb.generation", "Generation"),
  lanes = ProtoField.uint8("ntb.lanes", "Lanes"),
  size = ProtoField.uint32("ntb.size", "Size"),
  link_address = ProtoField.uint64("ntb.link_address", "Link address", base.HEX),
  address = ProtoField.uint64("ntb.address", "Bus address at the receiver", base.HEX),
  register = ProtoField.uint64("ntb.register", "Offset in the receiver's BAR0", base.HEX),
  scratchpad = ProtoField.uint8("ntb.scratchpad", "Scratchpad"),
  doorbell = ProtoField.uint8("ntb.doorbell", "Doorbell"),
  msi = ProtoField.bool("ntb.msi", "Message-signalled interrupt"),
  value = ProtoField.uint64("ntb.value", "Value", base.HEX),
  data = ProtoField.bytes("ntb.data", "Data"),
}
ntb.fields = fields

local lost = ProtoExpert.new("ntb.lost", "The receiving bridge dropped it",
                             expert.group.RESPONSE_CODE, expert.severity.WARN)
ntb.experts = {lost}

local interface = Field.new("frame.interface_name")

-- Skylake has a register for each doorbell, and Broadwell a bit.
local function doorbells(offset, value)
  if offset >= FIRST_SKYLAKE_DOORBELL then
    return {math.floor((offset - FIRST_SKYLAKE_DOORBELL) / 4)}
  end
  local rung = {}
  for number = 0, 15 do
    if value and value:rshift(number):lower() % 2 == 1 then table.insert(rung, number) end
  end
  return rung
end

-- Adds where the transaction went to `tree`, and returns that in words.
local function place(tree, target, range, value)
  local address = range:le_uint64()
  if target == NOWHERE or target == FAULT then
    tree:add_proto_expert_info(lost)
    return TARGETS[target]:lower()
  end
  if target == MEMORY then
    tree:add_le(fields.address, range)
    local msi = address:rshift(20) == UInt64(0xfee)
    if msi then tree:add(fields.msi, range, true) end
    return (msi and "MSI at 0x" or "memory at 0x") .. address:tohex():gsub("^0+(.)", "%1")
  end
  tree:add_le(fields.register, range)
  local offset = address:lower()
  if target == SCRATCHPAD then
    local number = math.floor((offset - FIRST_SCRATCHPAD) / 4)
    tree:add(fields.scratchpad, range, number)
    return "scratchpad " .. number
  end
  if target == DOORBELL then
    local rung = doorbells(offset, value)
    for _, number in ipairs(rung) do tree:add(fields.doorbell, range, number) end
    return "doorbell " .. table.concat(rung, ", ")
  end
  return string.format("register 0x%x", offset)
end

function ntb.dissector(buffer, packet, root)
  if buffer:len() < HEADER_BYTES or not TYPES[buffer(0, 1):uint()] then return 0 end
  local kind, target, size = buffer(0, 1):uint(), buffer(1, 1):uint(), buffer(4, 4):le_uint()
  local tree = root:add(ntb, buffer())
  packet.cols.protocol = "NTB"
  local from, to = tostring(interface() or ""):match("^(.*)>(.*)$")
  if from then packet.cols.src, packet.cols.dst = from, to end
  tree:add(fields.type, buffer(0, 1))
  packet.cols.info = TYPES[kind]
  if kind == LINK_UP then
    tree:add(fields.generation, buffer(2, 1))
    tree:add(fields.lanes, buffer(3, 1))
    packet.cols.info:append(string.format(": gen%dx%d", buffer(2, 1):uint(), buffer(3, 1):uint()))
  end
  if kind == LINK_UP or kind == LINK_DOWN then return end

  tree:add(fields.target, buffer(1, 1))
  tree:add_le(fields.size, buffer(4, 4))
  tree:add_le(fields.link_address, buffer(8, 8))
  local data = buffer:len() > HEADER_BYTES and buffer(HEADER_BYTES) or nil
  local value = data and data:len() == size and size <= 8 and data:le_uint64() or nil
  local where = place(tree, target, buffer(16, 8), value)
  packet.cols.info:append(string.format(", %d bytes: %s", size, where))
  if value then
    tree:add(fields.value, data, value)
    packet.cols.info:append(" = 0x" .. value:tohex():gsub("^0+(.)", "%1"))
  end
  if data then tree:add(fields.data, data) end
end

DissectorTable.get("wtap_encap"):add((wtap_encaps or wtap).USER0, ntb)
