//! Functions of one object file, which run on another machine under qemu, or here under valgrind.

use std::fs;

use fortlift::abi::{CType, Prototype};
use fortlift::cranelift_codegen::ir::Value;
use fortlift::{ElementType, Emitter, Target, host::Object};

use crate::support::{AARCH64, GCC, Machine, Outcome, RISCV64, S390X, VALGRIND, output};

pub const MACHINES: [(&str, Machine); 3] =
    [("aarch64", AARCH64), ("riscv64", RISCV64), ("s390x", S390X)];

/// A record has a function's number, the size of its memory, and where the result is. The memory follows.
const DRIVER: &str = r#"
#include <stdio.h>
#include <stdlib.h>
int main(void) {
    FILE *calls = fopen("calls", "rb"), *results = fopen("results", "wb");
    for (long record[4]; fread(record, sizeof record, 1, calls) == 1;) {
        char *memory = malloc(record[1]);
        if (fread(memory, record[1], 1, calls) != 1) return 1;
        functions[record[0]](memory);
        fwrite(memory + record[2], record[3], 1, results);
        free(memory);
    }
    return fclose(calls) | fclose(results);
}
"#;

pub struct Elsewhere {
    machine: Option<Machine>,
    is_big_endian: bool,
    object: Object,
    names: Vec<String>,
    calls: Vec<u8>,
    /// Each one's kind and size.
    results: Vec<(u8, usize)>,
}

/// From or to the other machine's order.
fn ordered(is_big_endian: bool, kind: u8, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    if is_big_endian {
        bytes.chunks_mut(kind.into()).for_each(<[u8]>::reverse);
    }
    bytes
}

impl Elsewhere {
    pub fn new(machine: Option<Machine>) -> Outcome<Self> {
        let target = machine.map_or_else(Target::host, |machine| machine.triple.parse())?;
        let (object, (names, calls, results)) = (Object::new(&target)?, Default::default());
        Ok(Self { machine, is_big_endian: target.is_big_endian(), object, names, calls, results })
    }

    /// A function of a table's address.
    pub fn define(
        &mut self,
        body: impl FnOnce(&mut Emitter, Value) -> fortlift::Result<()>,
    ) -> fortlift::Result<()> {
        let name = format!("f{}", self.names.len());
        self.object.define(&name, &Prototype::new([CType::Pointer]), |f, given| {
            body(f, given[0].scalar()?).map(|()| None)
        })?;
        self.names.push(name);
        Ok(())
    }

    /// Plans a call of the latest function. `table` gets each array's distance from the table.
    pub fn call(
        &mut self,
        arrays: &[(ElementType, &[u8])],
        result: usize,
        table: impl Fn(&[i64]) -> Vec<i64>,
    ) {
        let words = |all: &[i64]| {
            ordered(
                self.is_big_endian,
                8,
                &Vec::from_iter(all.iter().flat_map(|it| it.to_le_bytes())),
            )
        };
        let mut distances = vec![0; arrays.len()];
        let mut memory = words(&table(&distances));
        for ((ty, bytes), distance) in arrays.iter().zip(&mut distances) {
            memory.resize(memory.len().next_multiple_of(16), 0);
            *distance = memory.len() as i64;
            memory.extend(ordered(self.is_big_endian, ty.kind(), bytes));
        }
        let (table, (ty, bytes)) = (words(&table(&distances)), arrays[result]);
        memory[..table.len()].copy_from_slice(&table);
        let record = [self.names.len() - 1, memory.len(), distances[result] as usize, bytes.len()];
        self.calls.extend([words(&record.map(|it| it as i64)), memory].concat());
        self.results.push((ty.kind(), bytes.len()));
    }

    /// What each call left in its result.
    pub fn run(self) -> Outcome<Vec<Vec<u8>>> {
        let (directory, names) = (tempfile::tempdir()?, self.names.join(", "));
        let path = |name: &str| directory.path().join(name);
        fs::write(
            path("main.c"),
            format!("typedef void F(void *);\nF {names};\nF *functions[] = {{{names}}};{DRIVER}"),
        )?;
        fs::write(path("functions.o"), self.object.finish()?)?;
        fs::write(path("calls"), self.calls)?;
        let mut link = self.machine.map_or(GCC, |machine| machine.gcc).command();
        output(link.current_dir(path("")).args(["main.c", "functions.o", "-lm", "-o", "main"]))?;
        let mut valgrind = VALGRIND.command();
        valgrind.args(["-q", "--error-exitcode=9", "--leak-check=full", "./main"]);
        output(
            self.machine.map_or(valgrind, |it| it.command(&path("main"))).current_dir(path("")),
        )?;
        let written = fs::read(path("results"))?;
        let mut rest = &written[..];
        let result =
            |(kind, size)| ordered(self.is_big_endian, kind, rest.split_off(..size).unwrap());
        Ok(self.results.into_iter().map(result).collect())
    }
}
