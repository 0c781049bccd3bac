//! The host's tests, in one program so that it is linked once. Those that need QEMU or an Arm toolchain are
//! ignored by plain `cargo test`, and `cargo ci` runs them.

mod accuracy;
mod agreement;
mod averages;
mod blobs;
mod budgets;
mod c_library;
mod c_source;
mod catalogue;
mod chips;
mod classes;
mod columns;
mod command;
mod dense;
mod drifting;
mod entries;
mod examples;
mod expressions;
mod families;
mod fingerprints;
mod fitting;
mod flaws;
mod gradients;
#[path = "../../src/export/form/sum/in_integers.rs"]
mod in_integers;
mod laws;
mod learning;
mod learning_on_chips;
mod log_scale;
mod machines;
mod manual;
mod mistakes;
mod model_file;
mod monotone;
mod precision;
mod recovery;
mod reference;
mod report;
mod self_tuning;
mod slopes;
mod sudden;
mod support;
mod table_form;
mod tables;
mod wild_calls;
#[path = "../../src/bin/kriglet/wording.rs"]
mod wording;
