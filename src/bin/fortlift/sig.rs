//! `fortlift sig`: how a call is made.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::{fs::File, process::ExitCode};

use clap::{Args, ValueEnum};
use fortlift::abi::{
    CType, CallPlan, Content, Convention, Extension, Location, Operand, Prototype, Slot,
};
use fortlift::procedure::Compiler;
use fortlift::program::{Builder, Procedure, Program};
use fortlift::table::{Entry, Runtime, Table};
use fortlift::{Codegen, Target};
use serde_json::{Value, json};

use crate::Outcome;

const DEFAULT_RUNTIME: u32 = 22;
/// Above the parser's own limit, which then speaks for itself; it only bounds what is read.
const MAX_TABLE_BYTES: u64 = 32 << 20;

#[derive(Args)]
pub struct Sig {
    /// An entry, with or without _FortranA; a prototype such as '(i32, complex(f64)) -> f64'; or a
    /// Fortran source or module file
    #[arg(value_name = "NAME-OR-PROTOTYPE", required_unless_present = "list")]
    function: Option<String>,
    /// Further files, and then one procedure of theirs [default: each]
    #[arg(value_name = "NAME")]
    more: Vec<String>,
    /// Who compiles those files
    #[arg(long, value_enum, ignore_case = true, default_value_t = Builds::Flang)]
    compiler: Builds,
    /// Look in DIR for their included files and modules
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<PathBuf>,
    /// Print the symbol of each entry instead; with --target, of those that it can call
    #[arg(long, conflicts_with_all = ["function", "convention"])]
    list: bool,
    /// The target [default: this machine]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<Target>,
    /// Whose rules the call follows
    #[arg(long, value_enum, ignore_case = true, default_value_t = Rules::C)]
    convention: Rules,
    /// The release of Flang's runtime: 19, 21, 22 or 23 [default: the table's, or 22]
    #[arg(long, value_name = "RELEASE")]
    runtime: Option<u32>,
    /// A table of your own, whose entries add to the runtime's and replace them
    #[arg(long, value_name = "FILE")]
    table: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Rules {
    /// The platform's C ABI, which Flang's runtime follows
    C,
    /// What Flang emits for the procedures that it compiles
    Flang,
}

#[derive(Clone, Copy, ValueEnum)]
enum Builds {
    Flang,
    Gfortran,
}

/// No entry or procedure has an extension, and a prototype has a parenthesis.
fn is_file(word: &str) -> bool {
    Path::new(word).is_file() && word.contains('.') || word.contains('.') && !word.contains('(')
}

impl Sig {
    pub fn execute(self) -> Outcome {
        let table = self.read_table()?;
        let release = self.runtime.or(table.runtime_version()).unwrap_or(DEFAULT_RUNTIME);
        let runtime = Runtime::new(release)?;
        let text = match &self.function {
            Some(file) if is_file(file) => self.explain_source(file)?,
            Some(_) if !self.more.is_empty() => {
                return Err("only a Fortran file takes a NAME after it".into());
            }
            Some(function) => self.explain(function.trim(), &table, &runtime)?,
            None => self.symbols(&table, &runtime),
        };
        writeln!(io::stdout(), "{text}")?;
        Ok(ExitCode::SUCCESS)
    }

    fn read_table(&self) -> Outcome<Table> {
        let Some(path) = &self.table else { return Ok(Table::default()) };
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_TABLE_BYTES).read_to_end(&mut bytes))
            .map_err(|cause| format!("{}: {cause}", path.display()))?;
        // Bytes that are not UTF-8 do no harm in a comment, and anywhere else get a position.
        let table = Table::parse(&String::from_utf8_lossy(&bytes));
        Ok(table.map_err(|error| format!("{}:{error}", path.display()))?)
    }

    fn symbols(&self, table: &Table, runtime: &Runtime) -> String {
        let entries = runtime.entries().chain(table.entries().cloned());
        let mut entries: BTreeMap<_, _> =
            entries.map(|entry| (entry.symbol().to_owned(), entry)).collect();
        if let Some(target) = &self.target {
            entries.retain(|_, entry| entry.check(target).is_ok());
        }
        let symbols: Vec<_> = entries.into_keys().collect();
        if self.json { format!("{:#}", json!(symbols)) } else { symbols.join("\n") }
    }

    fn explain_source(&self, first: &str) -> Outcome<String> {
        let target = self.target.clone().map_or_else(Target::host, Ok)?;
        let (files, names): (Vec<_>, Vec<_>) = self.more.iter().partition(|word| is_file(word));
        let builder = files.into_iter().fold(Program::builder().file(first), Builder::file);
        let program =
            self.include.iter().fold(builder, Builder::include).declare(match self.compiler {
                Builds::Flang => Compiler::Flang,
                Builds::Gfortran => Compiler::Gfortran,
            });
        let program = program.inspect_err(|error| crate::run::show(error.diagnostics()))?;
        let (is_whole, mut seen) = (names.is_empty(), BTreeSet::new());
        let (mut texts, mut objects) = (Vec::new(), Vec::new());
        for name in
            if is_whole { program.procedures() } else { names.into_iter().cloned().collect() }
        {
            let name = if is_whole && !name.contains("::") { format!("::{name}") } else { name };
            let mut add = |procedure: &Procedure| -> fortlift::Result<()> {
                let interface = procedure.interface()?;
                let (symbol, plan) = (interface.symbol()?, interface.plan(&target)?);
                if seen.insert(symbol.clone()) {
                    let mut object = plan_json(None, &plan);
                    (object["symbol"], object["interface"]) =
                        (json!(symbol), json!(procedure.to_string()));
                    objects.push(object);
                    texts.push(format!("{procedure}\n\n{symbol}{}\n\n{plan}", plan.prototype()));
                }
                Ok(())
            };
            match program
                .procedure(&name)
                .and_then(|it| it.specifics().iter().try_for_each(&mut add))
            {
                Err(error) if is_whole => _ = writeln!(io::stderr(), "warning: {error}"),
                outcome => outcome?,
            }
        }
        Ok(if self.json { format!("{:#}", json!(objects)) } else { texts.join("\n\n") })
    }

    fn explain(&self, function: &str, table: &Table, runtime: &Runtime) -> Outcome<String> {
        let target = self.target.clone().map_or_else(Target::host, Ok)?;
        let entry: Option<Entry> = match function.find('(') {
            None => {
                let codegen = Codegen::for_target(target.clone()).with_runtime(runtime.clone());
                Some(codegen.with_table(table.clone()).entry(function)?)
            }
            Some(0) => None,
            Some(_) => Some(function.parse()?),
        };
        let prototype: Prototype = match &entry {
            Some(entry) => entry.check(&target).map(|()| entry.prototype())?,
            None => function.parse()?,
        };
        let convention = match self.convention {
            Rules::C => Convention::C,
            Rules::Flang => Convention::Flang,
        };
        let plan = CallPlan::new(&target, convention, &prototype)?;
        if self.json {
            return Ok(format!("{:#}", plan_json(entry.as_ref(), &plan)));
        }
        let heading = entry.map_or_else(|| prototype.to_string(), |entry| entry.to_string());
        Ok(format!("{heading}\n\n{plan}\n\nsignature {}", plan.signature()))
    }
}

fn plan_json(entry: Option<&Entry>, plan: &CallPlan) -> Value {
    let prototype = plan.prototype();
    let slots = |slots: &[Slot]| slots.iter().map(slot_json).collect::<Vec<_>>();
    json!({
        "symbol": entry.map(Entry::symbol),
        "entry": entry.map(Entry::to_string),
        "prototype": prototype.to_string(),
        "parameters": prototype.parameters().iter().map(CType::to_string).collect::<Vec<_>>(),
        "named": prototype.is_variadic().then(|| prototype.named_count()),
        "result": prototype.result().map(CType::to_string),
        "target": plan.target().to_string(),
        "convention": plan.convention().to_string().to_lowercase(),
        "plan": {
            "arguments": slots(plan.arguments()),
            "extra_arguments": slots(plan.extra_arguments()),
            "stack_alignment": plan.stack_alignment(),
            "results": slots(plan.results()),
        },
        "signature": plan.signature().to_string(),
    })
}

fn slot_json(slot: &Slot) -> Value {
    let operand = |of| match of {
        Operand::Argument(position) => json!(position),
        Operand::Result => json!("result"),
    };
    let mut object = match slot.content {
        Content::Piece { of, offset, size } => {
            json!({ "carries": "piece", "of": operand(of), "offset": offset, "size": size })
        }
        Content::Address(of) => json!({ "carries": "address", "of": operand(of) }),
        Content::VectorCount(count) => json!({ "carries": "count", "count": count }),
        _ => json!({ "carries": "padding" }),
    };
    object["type"] = json!(slot.machine.to_string());
    object["extension"] = match slot.extension {
        Extension::None => Value::Null,
        Extension::Sign => json!("sign"),
        Extension::Zero => json!("zero"),
    };
    match slot.location {
        Location::Stack(offset) => object["stack"] = json!(offset),
        register => object["register"] = json!(register.to_string()),
    }
    object
}
