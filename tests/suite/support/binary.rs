//! The `fortlift` command under test.

use std::{env, path::PathBuf, process::Command};

pub fn fortlift_command() -> Command {
    let beside_this = || env::current_exe().unwrap_or_default().with_file_name("../fortlift");
    Command::new(option_env!("CARGO_BIN_EXE_fortlift").map_or_else(beside_this, PathBuf::from))
}
