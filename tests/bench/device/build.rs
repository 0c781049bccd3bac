fn main() {
    println!("cargo::rerun-if-env-changed=CASE");
    println!("cargo::rustc-env=CASE={}", std::env::var("CASE").unwrap_or("case.rs".into()));
}
