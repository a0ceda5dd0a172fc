/* What libweft.so shows: the API, and an sc_main for SystemC's library in programs that have none. */
WEFT_1 {
  global:
    extern "C++" {
      weft::api::Bench::*;
      weft::api::Device::*;
      weft::api::Fabric::*;
      weft::api::Platform::*;
      typeinfo?for?weft::api::*;
      vtable?for?weft::api::*;
    };
    sc_main;
  local: *;
};
