//! The export's folder, in the build systems that it is made for.

use super::sample;
use crate::support::{Folder, assert_mentions};

/// A project with two models in its folder `gp`, which were exported with no compiler on the path.
fn project(gp: &str) -> Folder {
    let folder = Folder::new();
    for (name, own) in [("copper", "a curve"), ("gauge", "a curve with a domain")] {
        sample(own).model.save(folder.path("model.json")).unwrap();
        let line = format!("kriglet export model.json --lang c-source --chip m0 -o {gp} --name {name}");
        crate::support::succeed(folder.command(&line).env("PATH", ""));
    }
    folder
}

const MAIN: &str = "#include \"copper.h\"\n#include \"gauge.h\"\nint main(void) { return copper_self_test() | gauge_self_test(); }";

/// ESP-IDF and Zephyr are stood in for by the calls that a component or a module makes of them.
#[test]
#[ignore = "needs CMake and GCC"]
fn cmake_takes_the_folder_as_a_project_a_component_and_a_module() {
    let esp_idf = "set(ESP_PLATFORM 1)
        function(idf_component_register)
            cmake_parse_arguments(OWN \"\" \"\" \"SRCS;INCLUDE_DIRS\" ${ARGN})
            add_library(own ${OWN_SRCS})
            target_include_directories(own PUBLIC ${OWN_INCLUDE_DIRS})
        endfunction()";
    let zephyr = "set(ZEPHYR_CURRENT_MODULE_DIR gp)
        macro(zephyr_library)\nadd_library(own)\nendmacro()
        macro(zephyr_library_sources)\ntarget_sources(own PRIVATE ${ARGN})\nendmacro()
        macro(zephyr_include_directories)\ntarget_include_directories(own PUBLIC ${ARGN})\nendmacro()";
    let folder = project("gp");
    for (build, system, libraries) in
        [("plain", "", "copper gauge"), ("esp", esp_idf, "own m"), ("zephyr", zephyr, "own m")]
    {
        let lists = format!(
            "cmake_minimum_required(VERSION 3.20)\nproject(app C)\n{system}\nadd_subdirectory(gp)
            add_executable(app main.c)\ntarget_link_libraries(app PRIVATE {libraries})"
        );
        folder.write("main.c", MAIN).write("CMakeLists.txt", lists).run(&format!("cmake -S . -B {build}"));
        folder.run(&format!("cmake --build {build}"));
        folder.run(&format!("sh -c {build}/app"));
    }
    assert_mentions(folder.read("gp/zephyr/module.yml"), &["name: copper\nbuild:\n  cmake: .\n"]);
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&folder.read("gp/library.json")).unwrap()["name"],
        "copper"
    );
}

#[test]
#[ignore = "needs arduino-builder and the Arduino core for AVR"]
fn an_arduino_sketch_takes_it_as_a_library() {
    let folder = project("libraries/copper");
    let sketch =
        "#include <copper.h>\nvoid setup() { digitalWrite(13, copper_self_test() == 0); }\nvoid loop() {}\n";
    folder.write("sketch/sketch.ino", sketch).write("build/.keep", "");
    let printed = folder.run(&format!(
        "arduino-builder -compile -hardware /usr/share/arduino/hardware -hardware /usr/share/arduino-builder -tools /usr/bin \
         -libraries libraries -fqbn arduino:avr:uno -prefs compiler.cpp.extra_flags=-DDECIMAL_DIG=9 -build-path {} sketch/sketch.ino",
        folder.path("build").display()
    ));
    assert_mentions(printed, &["Sketch uses"]);
}

#[test]
fn a_folder_of_the_users_own_gets_only_the_two_files() {
    let folder = Folder::new();
    sample("a curve").model.save(folder.path("model.json")).unwrap();
    folder.write("main/CMakeLists.txt", "mine").write("other/model.c", "mine");
    for _ in 0..2 {
        folder.run("kriglet export model.json --lang c-source -o main");
    }
    assert_eq!(std::fs::read_dir(folder.path("main")).unwrap().count(), 3);
    assert_mentions(
        folder.fail("kriglet export model.json --lang c-source -o other"),
        &["not from an earlier export"],
    );
    assert_eq!([folder.read("main/CMakeLists.txt"), folder.read("other/model.c")], ["mine"; 2]);
    assert_mentions(
        folder.fail("kriglet export model.json --lang c-source -o gp --window 8"),
        &["library", "--lang c,"],
    );
    assert!(!folder.path("gp").exists());
}
