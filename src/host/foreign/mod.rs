//! Brings code that other compilers built under guards, by rebinding what it imports.
//!
//! A library calls another through a table of addresses that the loader fills in. Changing that
//! table needs no C compiler, and works whenever and however the library was loaded.

cfg_select! {
    all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")) => {
        mod adopt;
        mod defined_io;
        mod libgfortran;
        mod mutexes;
        mod object;
        mod thunk;
        mod transfers;
        mod writes;
        mod xerbla;

        #[cfg(feature = "runtime")]
        pub(super) use adopt::adopt_flang_runtime;
        #[cfg(feature = "compiler")]
        pub(crate) use adopt::unloading;
        pub(super) use {
            adopt::{adopt, flush_runtime_at, guarded, with_stack_probe},
            object::Object,
        };
    }
    _ => {
        mod untouched;
        pub(crate) use untouched::*;
    }
}
