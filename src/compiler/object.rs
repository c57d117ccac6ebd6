//! Compiles files of FIR apart from the rest of their program, or finds them compiled in the cache.

use std::collections::{BTreeMap, HashMap};

use cranelift_module::FuncOrDataId;
use serde::{Deserialize, Serialize};

use super::analysis::{Definition, Definitions, Strength};
use super::cache::{Cache, Key};
use super::flang::Input;
use super::passes::checks::calls::{self, Outline};
use super::pipeline::Options;
use super::{fir, generate};
use crate::error::{Error, ErrorKind, Result};
use crate::host::FlangRuntime;
use crate::host::image::{Image, Recorder};

/// Machine code, and what linking needs to know of it.
#[derive(Serialize, Deserialize)]
pub struct Object {
    pub image: Image,
    /// The items that the FIR defines. Others that have a body are the compiler's own helpers.
    pub defined: BTreeMap<usize, Defined>,
    /// The first use of each symbol that the FIR names and does not define.
    pub uses: BTreeMap<String, Mention>,
    pub outlines: Outlines,
    pub listing: String,
}

/// The external procedures that it defines, and its calls of any, if those are to be compared.
#[derive(Default, Serialize, Deserialize)]
pub struct Outlines {
    pub definitions: Vec<(Mention, Outline)>,
    pub calls: Vec<(Mention, Outline)>,
}

impl Outlines {
    fn add(&mut self, fir: &fir::Module) {
        for operation in fir.walk(fir.root()) {
            if let Some((name, outline)) = calls::of_call(fir, operation) {
                self.calls.push((Mention::new(name, fir, operation), outline));
            } else if let Some((name, outline)) = calls::of_definition(fir, operation) {
                self.definitions.push((Mention::new(name, fir, operation), outline));
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Defined {
    pub mention: Mention,
    /// The file of FIR.
    pub unit: String,
    pub strength: Strength,
    pub is_internal: bool,
    /// The item that gives a global the values that are not plain bytes.
    pub initialiser: Option<usize>,
    /// That of a procedure, as text.
    pub signature: Option<String>,
}

/// A name as FIR has it, and where.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Mention {
    pub name: String,
    pub file: String,
    pub position: Option<(u32, u32)>,
    /// The line of Fortran, where the position is in a file of FIR.
    origin: Option<String>,
}

impl Mention {
    fn new(name: &str, fir: &fir::Module, operation: &fir::Operation) -> Self {
        let placed = fir.place(operation, Error::new(ErrorKind::InvalidProgram, ""));
        let origin = fir.source_line(operation).filter(|_| !fir.is_generated);
        Self {
            name: name.into(),
            file: placed.file().unwrap_or_default().into(),
            position: placed.position(),
            origin: origin.map(|it| format!("from {}:{}", it.file, it.line)),
        }
    }

    pub fn named(name: String) -> Self {
        Self { name, ..Self::default() }
    }

    /// Those that have a place come first.
    pub fn order(&self) -> (bool, &str, Option<(u32, u32)>) {
        (self.position.is_none(), &self.file, self.position)
    }

    pub fn place(&self, error: Error) -> Error {
        let Some((line, column)) = self.position else { return error };
        self.origin.iter().fold(error, Error::within).in_file(&self.file).at(line, column)
    }
}

/// How the objects of a program are compiled.
pub struct Recipe {
    pub options: Options,
    pub verify: bool,
    /// Whether to leave out the procedures and the variables, which a library has.
    pub only_describes: bool,
    pub cache: Option<Cache>,
}

impl Recipe {
    /// Cranelift's settings. Its verifier takes a fifth of the time, and Flang has checked what it
    /// wrote itself.
    pub fn flags(&self, inputs: &[Input]) -> [(&'static str, &'static str); 2] {
        let verify = self.verify || !inputs.iter().all(Input::is_generated);
        [
            ("opt_level", if self.options.optimise { "speed" } else { "none" }),
            ("enable_verifier", if verify { "true" } else { "false" }),
        ]
    }

    pub fn make(&self, inputs: &[Input], runtime: &FlangRuntime) -> Result<Object> {
        let mut recorder = Recorder::new(&self.flags(inputs))?;
        recorder.codegen = recorder.codegen.with_runtime(runtime);
        let cache = self.cache.as_ref().filter(|_| self.options.listing.is_none());
        let names: Vec<_> = inputs.iter().map(|it| (&it.name, it.is_generated())).collect();
        let machine = (recorder.machine(), runtime.version(), runtime.path(), runtime.cache());
        let key =
            |texts: Vec<Key>| Key::of((self.options, self.only_describes, &machine, &names, texts));
        let expected = key(inputs.iter().map(|input| input.summary.digest).collect());
        if let Some(object) = cache.and_then(|cache| cache.fetch(expected)) {
            return Ok(object);
        }
        // A text that had to be made again may be another, if its source has just changed.
        let mut digests = Vec::new();
        let parse = |input: &Input| {
            let text = input.take_text()?;
            digests.extend(cache.map(|_| Key::of(&text[..])));
            fir::Module::parse(&input.name, input.is_generated(), &text)
        };
        let object = fir::with_stack(|| {
            inputs
                .iter()
                .map(parse)
                .collect::<Result<_>>()
                .and_then(|it| self.compile(it, recorder))
        })?;
        cache.inspect(|cache| cache.keep(key(digests), &object));
        Ok(object)
    }

    fn compile(&self, files: Vec<fir::Module>, mut recorder: Recorder) -> Result<Object> {
        let mut outlines = Outlines::default();
        files.iter().filter(|_| self.options.checks.calls).for_each(|fir| outlines.add(fir));
        let units = generate::units(files, &recorder.codegen, self.options)?;
        let mut definitions = Definitions::new(&units)?;
        if self.only_describes {
            definitions.keep_only_descriptions();
        }
        let module = recorder.definer();
        let generate::Program { initialisers, listing } =
            generate::compile(module, &definitions, self.options)?;
        let initialisers: HashMap<_, _> = initialisers.into_iter().collect();
        let (mut defined, first_data) =
            (BTreeMap::new(), module.declarations().get_functions().count());
        for (symbol, definition) in definitions.all() {
            let Definition { unit, operation, strength } = definition;
            let (item, initialiser, signature) = match module.get_name(symbol) {
                Some(FuncOrDataId::Func(id)) => {
                    let signature = &module.declarations().get_function_decl(id).signature;
                    (id.as_u32() as usize, None, Some(signature.to_string()))
                }
                Some(FuncOrDataId::Data(id)) => {
                    (first_data + id.as_u32() as usize, initialisers.get(&id), None)
                }
                None => continue,
            };
            let this = Defined {
                mention: Mention::new(operation.text("sym_name")?, &unit.fir, operation),
                unit: unit.fir.name.clone(),
                strength,
                is_internal: operation.is_internal(),
                initialiser: initialiser.map(|id| id.as_u32() as usize),
                signature,
            };
            defined.insert(item, this);
        }
        let uses = definitions.undefined().into_iter();
        let uses = uses
            .map(|(symbol, (name, user))| {
                (symbol, Mention::new(name, &user.unit.fir, user.operation))
            })
            .collect();
        Ok(Object { image: recorder.finish()?, defined, uses, outlines, listing })
    }
}
