//! The files that make a folder of C source an Arduino or PlatformIO library, an ESP-IDF component, a Zephyr module and
//! a CMake project, all at once.

use std::collections::BTreeSet;
use std::path::Path;

use crate::Result;
use crate::error::at;
use crate::export::File;
use crate::export::emit::GENERATED;
use crate::export::folder::is_generated;

const CMAKE: &str = "CMakeLists.txt";

/// The names of the models in the folder, or `None` if it is not for exports alone. A user's own folder of source has
/// its own build files.
fn models_in(folder: &Path) -> Result<Option<BTreeSet<String>>> {
    let (mut models, mut has_others) = (BTreeSet::new(), false);
    if !folder.exists() {
        return Ok(Some(models));
    }
    for entry in std::fs::read_dir(folder).map_err(at(folder))? {
        let path = entry.map_err(at(folder))?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        match is_generated(&path)? {
            true => models.extend(name.strip_suffix(".c").map(str::to_owned)),
            false => has_others |= !name.starts_with('.'),
        }
    }
    Ok((!has_others || is_generated(&folder.join(CMAKE))?).then_some(models))
}

/// The build files for this model and for those that are in the folder already, unless the folder is the user's own.
pub fn files(folder: &Path, name: &str) -> Result<Vec<File>> {
    let Some(mut models) = models_in(folder)? else { return Ok(vec![]) };
    models.insert(name.into());
    let each = |line: fn(&String) -> String| models.iter().map(line).collect::<String>();
    let (sources, first) = (each(|model| format!(" {model}.c")), models.first().expect("one was put in"));
    let headers = each(|model| format!("{model}.h,"));
    let targets = each(|model| {
        format!(
            "    add_library({model} STATIC {model}.c)
    target_include_directories({model} PUBLIC \"${{CMAKE_CURRENT_SOURCE_DIR}}\")
    if(NOT MSVC AND NOT CMAKE_C_COMPILER_ID MATCHES \"IAR|ARM\")
        target_compile_options({model} PRIVATE -ffunction-sections -fdata-sections)
        target_link_libraries({model} PRIVATE m)
    endif()
"
        )
    });
    let (mark, about) =
        (format!("# {GENERATED} Export again to change it."), "A model with error bars, in plain C.");
    let cmake = format!(
        "{mark}
if(ESP_PLATFORM)
    idf_component_register(SRCS{sources} INCLUDE_DIRS .)
elseif(ZEPHYR_CURRENT_MODULE_DIR)
    zephyr_library()
    zephyr_library_sources({})
    zephyr_include_directories(.)
else()
    cmake_minimum_required(VERSION 3.13...3.31)
    project({first} C)
{targets}endif()
",
        sources.trim_start()
    );
    let arduino = format!(
        "{mark}\nname={first}\nversion=1.0.0\nauthor=Kriglet\nmaintainer=Kriglet\nsentence={about}\nparagraph=\n\
         category=Data Processing\nurl=\narchitectures=*\nincludes={}\n",
        headers.trim_end_matches(',')
    );
    let platformio = format!(
        "{{\"description\": \"{GENERATED} {about}\",\n \"name\": \"{first}\",\n \"version\": \"1.0.0\",\n \
         \"frameworks\": \"*\",\n \"platforms\": \"*\"}}\n"
    );
    let zephyr = format!("{mark}\nname: {first}\nbuild:\n  cmake: .\n");
    let texts = [
        (CMAKE, cmake),
        ("library.properties", arduino),
        ("library.json", platformio),
        ("zephyr/module.yml", zephyr),
    ];
    Ok(texts.map(|(name, text)| File { name: name.into(), bytes: text.into_bytes() }).into())
}
