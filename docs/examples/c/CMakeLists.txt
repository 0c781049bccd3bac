cmake_minimum_required(VERSION 3.20)
# In a project of your own, these four come from its toolchain file.
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_C_COMPILER arm-none-eabi-gcc)
set(CMAKE_C_FLAGS "-mthumb -mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard -O2")
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
project(scale C)

set(GP ${CMAKE_BINARY_DIR}/gp)
add_custom_command(
    OUTPUT ${GP}/zero.h ${GP}/libzero.a
    DEPENDS zero.csv
    COMMAND kriglet fit ${CMAKE_SOURCE_DIR}/zero.csv -o zero.json --kernel matern32
    COMMAND kriglet export zero.json --lang c -o ${GP} --name zero --chip m4f
    VERBATIM)

add_executable(scale.elf main.c startup.c ${GP}/zero.h)
target_include_directories(scale.elf PRIVATE ${GP})
target_link_libraries(scale.elf ${GP}/libzero.a)
target_link_options(scale.elf PRIVATE
    --specs=rdimon.specs LINKER:--gc-sections,--undefined=vectors,--section-start=.vectors=0,-z,noexecstack)
