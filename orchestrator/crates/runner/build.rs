//! Tells the crate how it was compiled, and for which platform.

fn main() {
    for name in ["OPT_LEVEL", "TARGET"] {
        let value = std::env::var(name).expect("cargo sets it for every build script");
        println!("cargo::rustc-env=BUILD_{name}={value}");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
