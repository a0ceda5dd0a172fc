-- A Wireshark dissector for the packets of Weft's EFA. docs/reference/devices/efa.md has the format.

local PORT = 61345
local BTH_BYTES, ICRC_BYTES = 12, 4

-- A copy that is installed may have been loaded already.
if pcall(Field.new, "srd.opcode") then return end
local srd = Proto("srd", "Weft's Scalable Reliable Datagrams")

-- The extensions of each opcode, in order.
local OPCODES = {
  [0x64] = {"UD_SEND_ONLY", {"deth"}},
  [0x65] = {"UD_SEND_ONLY_WITH_IMMEDIATE", {"deth", "immediate"}},
  [0xc4] = {"SRD_SEND_ONLY", {"request", "deth"}},
  [0xc5] = {"SRD_SEND_ONLY_WITH_IMMEDIATE", {"request", "deth", "immediate"}},
  [0xca] = {"SRD_RDMA_WRITE_ONLY", {"request", "deth", "reth", "part"}},
  [0xcb] = {"SRD_RDMA_WRITE_ONLY_WITH_IMMEDIATE", {"request", "deth", "reth", "part", "immediate"}},
  [0xcc] = {"SRD_RDMA_READ_REQUEST", {"request", "deth", "reth", "part"}},
  [0xd0] = {"SRD_RDMA_READ_RESPONSE_ONLY", {"response"}},
  [0xd1] = {"SRD_ACKNOWLEDGE", {"response"}},
}
local OPCODE_NAMES = {}
for opcode, row in pairs(OPCODES) do OPCODE_NAMES[opcode] = row[1] end

local STATUSES = {
  [0] = "OK", [7] = "REMOTE_BAD_ADDRESS", [8] = "REMOTE_ABORT", [9] = "REMOTE_BAD_DEST_QPN",
  [10] = "REMOTE_RNR", [11] = "REMOTE_BAD_LENGTH", [14] = "UNKNOWN_PEER", [255] = "PART_MISSING",
}

local fields = {
  opcode = ProtoField.uint8("srd.opcode", "Opcode", base.HEX, OPCODE_NAMES),
  pad = ProtoField.uint8("srd.pad", "Bytes of padding", base.DEC, nil, 0x30),
  pkey = ProtoField.uint16("srd.pkey", "P_Key", base.HEX),
  dest_qp = ProtoField.uint24("srd.dest_qp", "Destination QP"),
  psn = ProtoField.uint24("srd.psn", "PSN"),
  session = ProtoField.uint64("srd.session", "Session", base.HEX),
  ah = ProtoField.uint16("srd.ah", "The requester's AH"),
  oldest = ProtoField.uint24("srd.oldest", "Oldest outstanding PSN"),
  accepted = ProtoField.uint24("srd.accepted", "Earlier PSNs that were accepted", base.HEX),
  status = ProtoField.uint8("srd.status", "Status", base.DEC, STATUSES),
  ecn_echo = ProtoField.bool("srd.ecn_echo", "The request was ECN-marked", 8, nil, 0x80),
  qkey = ProtoField.uint32("srd.qkey", "Q_Key", base.HEX),
  source_qp = ProtoField.uint24("srd.source_qp", "Source QP"),
  address = ProtoField.uint64("srd.address", "Address", base.HEX),
  rkey = ProtoField.uint32("srd.rkey", "R_Key", base.HEX),
  length = ProtoField.uint32("srd.length", "Length of the whole message"),
  offset = ProtoField.uint32("srd.offset", "Offset"),
  preceding = ProtoField.uint16("srd.preceding", "PSNs that must be accepted first"),
  part_length = ProtoField.uint16("srd.part_length", "Length"),
  immediate = ProtoField.uint32("srd.immediate", "Immediate data", base.HEX),
  data = ProtoField.bytes("srd.data", "Data"),
  data_length = ProtoField.uint32("srd.data_length", "Bytes of data"),
  icrc = ProtoField.uint32("srd.icrc", "ICRC", base.HEX),
  repeats = ProtoField.framenum("srd.repeats", "Repeats frame"),
  answers = ProtoField.framenum("srd.answers", "Answers frame", base.NONE, frametype.REQUEST),
}
srd.fields = fields

local experts = {
  malformed = ProtoExpert.new("srd.malformed", "An unknown opcode, or too short for its headers",
                              expert.group.MALFORMED, expert.severity.ERROR),
  retransmission = ProtoExpert.new("srd.retransmission", "A retransmission",
                                   expert.group.SEQUENCE, expert.severity.NOTE),
  refused = ProtoExpert.new("srd.refused", "The responder refused the request",
                            expert.group.RESPONSE_CODE, expert.severity.WARN),
}
srd.experts = experts

-- Each field is {name, offset, bytes}.
local HEADERS = {
  bth = {"Base transport header", BTH_BYTES,
         {{"opcode", 0, 1}, {"pad", 1, 1}, {"pkey", 2, 2}, {"dest_qp", 5, 3}, {"psn", 9, 3}}},
  request = {"Request", 12, {{"session", 0, 8}, {"ah", 6, 2}, {"oldest", 9, 3}}},
  response = {"Response", 16, {{"session", 0, 8}, {"ah", 6, 2}, {"accepted", 9, 3},
                               {"status", 12, 1}, {"ecn_echo", 13, 1}}},
  deth = {"Datagram header", 8, {{"qkey", 0, 4}, {"source_qp", 5, 3}}},
  reth = {"RDMA header", 16, {{"address", 0, 8}, {"rkey", 8, 4}, {"length", 12, 4}}},
  part = {"Part", 8, {{"offset", 0, 4}, {"preceding", 4, 2}, {"part_length", 6, 2}}},
  immediate = {"Immediate data", 4, {{"immediate", 0, 4}}},
}

-- The first frame of each request, by its requester, session and PSN.
local first_frames = {}
function srd.init() first_frames = {} end

-- Notes the bytes of each field in `found`, and returns where the header ends.
local function add_header(buffer, tree, name, start, found)
  local title, size, parts = HEADERS[name][1], HEADERS[name][2], HEADERS[name][3]
  if start + size <= buffer:len() then
    local branch = tree:add(buffer(start, size), title)
    for _, part in ipairs(parts) do
      found[part[1]] = buffer(start + part[2], part[3])
      branch:add(fields[part[1]], found[part[1]])
    end
  end
  return start + size
end

-- Links a request to its first copy, and a response to its request. Returns words for the summary.
local function relate(packet, tree, found)
  local requester = found.status and packet.dst or packet.src
  local key = table.concat(
    {tostring(requester), found.session:bytes():tohex(), found.psn:uint()}, " ")
  if found.status then
    if first_frames[key] then tree:add(fields.answers, first_frames[key]):set_generated() end
    local status = found.status:uint()
    if status == 0 then return "" end
    tree:add_proto_expert_info(experts.refused)
    return " " .. (STATUSES[status] or "status=" .. status)
  end
  first_frames[key] = first_frames[key] or packet.number
  if first_frames[key] == packet.number then return "" end
  tree:add(fields.repeats, first_frames[key]):set_generated()
  tree:add_proto_expert_info(experts.retransmission)
  return " [retransmission]"
end

-- A capture may keep only the start of each packet, so lengths come from the whole one.
function srd.dissector(buffer, packet, root)
  -- Another program's packets may come from this port.
  if packet.dst_port ~= PORT or buffer:len() == 0 then return 0 end
  packet.cols.protocol = "SRD"
  local tree = root:add(srd, buffer())
  local row = OPCODES[buffer(0, 1):uint()]
  local found = {}
  local start = add_header(buffer, tree, "bth", 0, found)
  for _, name in ipairs(row and row[2] or {}) do
    start = add_header(buffer, tree, name, start, found)
  end
  local whole = buffer:reported_len()
  local size = whole - start - ICRC_BYTES - (found.pad and found.pad:bitfield(2, 2) or 0)
  if not row or size < 0 then
    packet.cols.info = "Malformed"
    tree:add_proto_expert_info(experts.malformed)
    return buffer:len()
  end

  local summary = row[1]
  if found.source_qp then
    summary = summary .. string.format(" qp=%d>%d", found.source_qp:uint(), found.dest_qp:uint())
  end
  if found.psn then summary = summary .. " psn=" .. found.psn:uint() end
  if size > 0 then summary = summary .. " bytes=" .. size end
  tree:add(fields.data_length, size):set_generated()
  local kept = math.min(size, buffer:len() - start)
  if kept > 0 then tree:add(fields.data, buffer(start, kept)) end
  if buffer:len() == whole then tree:add_le(fields.icrc, buffer(whole - ICRC_BYTES)) end
  if found.session then summary = summary .. relate(packet, tree, found) end
  packet.cols.info = summary
  return buffer:len()
end

DissectorTable.get("udp.port"):add(PORT, srd)
