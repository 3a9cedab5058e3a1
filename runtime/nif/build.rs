fn main() {
    println!("cargo::rerun-if-changed=src/api/variadic.c");
    cc::Build::new().file("src/api/variadic.c").compile("beamc_nif_variadic");
}
