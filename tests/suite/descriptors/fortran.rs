//! A chain as a Fortran subroutine `(x, n, show...)`: the array, the numbers, and a procedure for
//! each descriptor, so that each can have an interface of its own.

use fortlift::{Category, LowerBounds};

use super::chain::*;

/// The first array, then two for each step.
pub const SHOWS: usize = 13;

#[derive(Default)]
struct Writer {
    declarations: String,
    statements: String,
    contained: String,
    taken: usize,
    shown: usize,
}

pub fn subroutine(name: &str, chain: &Chain) -> String {
    let (mut writer, Entity { ty, rank, .. }) = (Writer::default(), chain.array);
    let length = if ty.is(Category::Character) { writer.next() } else { String::new() };
    let shape = list(rank, |dim| match chain.assumed_size && dim + 1 == rank {
        true => format!("{}:*", writer.next()),
        false => writer.range(),
    });
    writer.declarations = format!("{}, target :: p0{shape}\n", declared(chain.array, &length));
    writer.show("p0", &format!("{} :: x(..)", declared(chain.array, "*")), "");
    for (number, step) in chain.steps.iter().enumerate() {
        writer.step(step, number);
    }
    let Writer { declarations, statements, contained, .. } = writer;
    let shows: String = (1..=SHOWS).map(|number| format!(", s{number}")).collect();
    format!(
        "subroutine {name}(p0, n{shows})\nuse types\ninteger(8) :: n(*)\n\
         {declarations}{statements}contains\n{contained}end\n"
    )
}

fn list(count: usize, item: impl FnMut(usize) -> String) -> String {
    let items: Vec<_> = (0..count).map(item).collect();
    if count == 0 { String::new() } else { format!("({})", items.join(", &\n")) }
}

fn specification(ty: Type, length: &str) -> String {
    match ty {
        Type::Intrinsic(ty) if ty.category() == Category::Character => {
            format!("character({length}, {})", ty.kind())
        }
        Type::Intrinsic(ty) => ty.to_string(),
        derived => format!("{derived:?}"),
    }
}

fn declared(entity: Entity, length: &str) -> String {
    match entity.class {
        Class::Exact => format!("type({})", specification(entity.ty, length)),
        Class::T => "class(t)".into(),
        Class::Star => "class(*)".into(),
    }
}

/// The type of a `BIND(C)` dummy argument.
fn foreign(entity: Entity) -> String {
    if entity.ty.is_interoperable() { declared(entity, "*") } else { "type(*)".into() }
}

impl Writer {
    fn next(&mut self) -> String {
        self.taken += 1;
        format!("n({})", self.taken)
    }

    fn range(&mut self) -> String {
        format!("{}:{}", self.next(), self.next())
    }

    /// Declares the next procedure, and gives its name.
    fn interface(&mut self, dummy: &str, suffix: &str) -> String {
        self.shown += 1;
        let name = format!("s{}", self.shown);
        self.declarations += &format!(
            "interface\nsubroutine {name}(x){suffix}\nimport\n{dummy}\nend\nend interface\n"
        );
        name
    }

    fn show(&mut self, actual: &str, dummy: &str, suffix: &str) {
        let name = self.interface(dummy, suffix);
        self.statements += &format!("call {name}({actual})\n");
    }

    fn step(&mut self, step: &Step, number: usize) {
        let (mut target, pointer) = (format!("p{number}"), format!("p{}", number + 1));
        if let Some(ty) = step.narrowed {
            let guard = specification(ty, "*");
            self.statements += &format!("select type ({target})\ntype is ({guard})\n");
        }
        if let Some(forms) = &step.subscripts {
            target += &list(forms.len(), |dim| match forms[dim] {
                Subscript::Scalar => self.next(),
                Subscript::All => ":".into(),
                Subscript::Range => self.range(),
                Subscript::Triplet => format!("{}:{}", self.range(), self.next()),
            });
        }
        target += &match step.part {
            None => String::new(),
            Some(Part::Real) => "%re".into(),
            Some(Part::Imaginary) => "%im".into(),
            Some(Part::Substring) => format!("({})", self.range()),
            Some(Part::Component(it)) => {
                it.path.to_owned() + &list(it.bounds.iter().count(), |_| self.next())
            }
        };
        let (rank, ty) = (step.pointer.rank, declared(step.pointer, ":"));
        let binding = match step.binding {
            Binding::Plain => String::new(),
            Binding::LowerBounds => list(rank, |_| self.next() + ":"),
            Binding::Remap => list(rank, |_| self.range()),
        };
        let deferred = list(rank, |_| ":".into());
        self.declarations += &format!("{ty}, pointer :: {pointer}{deferred}\n");
        self.statements += &format!("{pointer}{binding} => {target}\n");
        self.show(&pointer, &format!("{ty}, pointer :: x{deferred}"), "");
        if step.flang_drops_bounds() {
            // Mended once it has been shown, so that the rest of the chain can be compared.
            let binding = list(rank, |dim| format!("lbound({target}, {}, 8):", dim + 1));
            self.statements += &format!("{pointer}{binding} => {target}\n");
        }
        match step.passed {
            None => {}
            Some(Passed::Target) => {
                self.show(&target, &format!("{} :: x(..)", declared(step.target, "*")), "");
            }
            Some(Passed::BindC) => {
                self.show(&target, &format!("{} :: x(..)", foreign(step.target)), " bind(c)");
            }
            Some(Passed::Relayed(bounds)) => {
                let (dummy, suffix) = match bounds {
                    LowerBounds::Kept => (format!("{ty}, pointer"), ""),
                    LowerBounds::Ones => (declared(step.pointer, "*"), ""),
                    LowerBounds::Zeros => (foreign(step.pointer), " bind(c)"),
                    other => unreachable!("no chain has {other:?}"),
                };
                let name = self.interface(&format!("{dummy} :: x(..)"), suffix);
                self.statements += &format!("call relay{number}({pointer})\n");
                self.contained += &format!(
                    "subroutine relay{number}(x)\n{ty}, pointer :: x(..)\ncall {name}(x)\nend\n"
                );
            }
        }
        if step.narrowed.is_some() {
            self.statements += "end select\n";
        }
    }
}
