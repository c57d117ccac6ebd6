//! Makes a doctest of each Rust example in the manual. To rustdoc, a block with no language is Rust.

macro_rules! pages {
    ($($name:ident $file:literal)*) => {$(
        #[doc = include_str!(concat!("../docs/", $file))]
        mod $name {}
    )*};
}

pages! {
    architecture "architecture.md"
    command_line "command-line.md"
    contributing "contributing.md"
    descriptors "descriptors.md"
    differences "differences.md"
    embedding "embedding.md"
    expressions "expressions.md"
    from_rust "from-rust.md"
    intrinsics "intrinsics.md"
    kernels "kernels.md"
    optimiser "optimiser.md"
    performance "performance.md"
    procedures "procedures.md"
    recovery "recovery.md"
    targets "targets.md"
}
