cmake_minimum_required(VERSION 3.17)
project(pingpong LANGUAGES NONE)
enable_testing()
find_program(WEFT weft REQUIRED)

# For a program of your own, write $<TARGET_FILE:name> in place of ibv_rc_pingpong.
add_test(NAME pingpong
         COMMAND ${WEFT} run --strict --timeout 60s --out results/pingpong
                 --pair -- ibv_rc_pingpong -g 3)
add_test(NAME pingpong_with_loss
         COMMAND ${WEFT} run --strict --timeout 60s --out results/pingpong_with_loss
                 --fault "packet { opcode: 'RC_SEND_FIRST' every: 100 } drop {}"
                 --pair -- ibv_rc_pingpong -g 3)
