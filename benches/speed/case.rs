//! What a case is, and how it becomes a Fortran procedure and a generated one.

use fortlift::abi::{CType, Prototype};
use fortlift::host::Jit;
use fortlift::{Descriptor, ElementType, Emitter, Expression, Fold, Result, Route, Scalar, View};

use crate::arrays::Layout;

/// The result, up to three arrays, and a scalar.
const OPERANDS: [char; 5] = ['r', 'a', 'b', 'c', 's'];

/// Takes a case's operands in order. No case has more than four.
pub type Procedure = unsafe extern "C" fn(usize, usize, usize, usize);

/// One statement about the `OPERANDS`, in each language.
pub struct Case {
    pub name: &'static str,
    /// `n` and `m` are the result's extents.
    pub fortran: &'static str,
    /// As `rivals.py` describes.
    pub python: &'static str,
    pub emit: Emit,
    pub types: [ElementType; 5],
    pub layouts: [Layout; 5],
}

pub enum Emit {
    /// Of `a` and `b`, by either route.
    Intrinsic(fn(&mut Emitter, &View, &View) -> Result<Scalar>),
    /// Of `a` along that dimension, by either route.
    Dim(Fold, usize),
    Assign(fn([&Expression; 5]) -> Expression),
    Reduce(Fold, fn([&Expression; 5]) -> Expression),
    Statement(fn(&mut Emitter, &[View; 5]) -> Result<()>),
}

/// A case of contiguous `real(8)` vectors.
pub const fn case(
    name: &'static str,
    fortran: &'static str,
    python: &'static str,
    emit: Emit,
) -> Case {
    let case = Case {
        name,
        fortran,
        python,
        types: [ElementType::REAL8; 5],
        layouts: [Layout::Vector; 5],
        emit,
    };
    match case.emit {
        Emit::Intrinsic(_) | Emit::Reduce(..) => case.laid("rs", Layout::Scalar),
        Emit::Dim(_, 1) => case.laid("a", Layout::Matrix).laid("r", Layout::Row),
        Emit::Dim(..) => case.laid("a", Layout::Matrix).laid("r", Layout::Column),
        _ => case.laid("s", Layout::Scalar),
    }
}

const fn set<T: Copy>(mut values: [T; 5], names: &str, value: T) -> [T; 5] {
    let mut names = names.as_bytes();
    while let [name, rest @ ..] = names {
        let mut place = 0;
        while OPERANDS[place] != *name as char {
            place += 1;
        }
        (values[place], names) = (value, rest);
    }
    values
}

impl Case {
    /// Gives a type to the operands with those letters.
    pub const fn typed(self, names: &str, ty: ElementType) -> Self {
        Self { types: set(self.types, names, ty), ..self }
    }

    pub const fn laid(self, names: &str, layout: Layout) -> Self {
        Self { layouts: set(self.layouts, names, layout), ..self }
    }

    /// How often the statement names that operand.
    pub fn mentions(&self, name: char) -> usize {
        self.fortran.split(|c: char| !c.is_alphanumeric()).filter(|w| w.chars().eq([name])).count()
    }

    /// Those that the statement names, the result first.
    pub fn operands(&self) -> impl Iterator<Item = (char, ElementType, Layout)> {
        let all = (0..5).map(|place| (OPERANDS[place], self.types[place], self.layouts[place]));
        all.filter(|(name, ..)| self.mentions(*name) > 0)
    }

    /// A subroutine with assumed-shape dummies.
    pub fn source(&self, name: &str) -> String {
        let (mut dummies, mut lines) = (Vec::new(), String::new());
        for (name, ty, layout) in self.operands() {
            let intent = if name == 'r' || self.fortran.starts_with(&format!("{name} =")) {
                "inout"
            } else {
                "in"
            };
            let shape = ["", "(:)", "(:,:)"][layout.rank()];
            lines += &format!("{ty}, intent({intent}) :: {name}{shape}\n");
            dummies.push(name.to_string());
        }
        lines += "integer(8) :: n, m, i, j\n";
        for (dim, extent) in (1..=self.layouts[0].rank()).zip(["n", "m"]) {
            lines += &format!("{extent} = size(r, {dim}, 8)\n");
        }
        format!("subroutine {name}({})\n{lines}{}\nend\n", dummies.join(", "), self.fortran)
    }

    /// The same procedure, generated.
    pub fn define(&self, jit: &mut Jit, name: &str, route: Route) -> Result<Procedure> {
        define(jit, name, self, |f, views| self.emit(f, views, route))
    }

    fn emit(&self, f: &mut Emitter, views: &[View; 5], route: Route) -> Result<()> {
        let ([r, a, b, ..], terms) = (views, views.each_ref().map(Expression::from));
        let result = match self.emit {
            Emit::Intrinsic(emit) => emit(f, a, b)?,
            Emit::Reduce(fold, value) => {
                let result = f.reduce_elements(fold, &value(terms.each_ref()), None)?;
                f.compute(&Expression::from(result).convert(r.ty()))?
            }
            Emit::Assign(value) => return f.assign_elements(r, &value(terms.each_ref())),
            Emit::Statement(emit) => return emit(f, views),
            Emit::Dim(fold, dim) if route == Route::Kernel => {
                return f.reduce_elements_into(r, fold, &a.into(), dim, None);
            }
            Emit::Dim(fold, dim) => {
                let result = if fold == Fold::Sum { f.sum(a) } else { f.maxval(a) };
                let result = result.dim(dim).emit()?;
                f.assign_elements(r, &Expression::from(&*result))?;
                return f.free(result);
            }
        };
        f.set(r, result)
    }
}

/// A procedure with that case's dummies. The result stands in for those that it lacks.
pub fn define(
    jit: &mut Jit,
    name: &str,
    case: &Case,
    body: impl FnOnce(&mut Emitter, &[View; 5]) -> Result<()>,
) -> Result<Procedure> {
    let id = jit.define(name, &Prototype::new([const { CType::Pointer }; 4]), |f, given| {
        let mut views = Vec::new();
        for ((name, ty, layout), address) in case.operands().zip(given) {
            views.push(match layout.rank() {
                0 => (name, f.embox_scalar(address.scalar()?, ty)?),
                rank => (name, f.load(&Descriptor::new(address.scalar()?, ty, rank))?),
            });
        }
        let find = |name| views.iter().find(|view| view.0 == name).unwrap_or(&views[0]).1.clone();
        body(f, &OPERANDS.map(find)).map(|()| None)
    })?;
    // SAFETY: it has just been defined with that prototype.
    Ok(unsafe { std::mem::transmute::<*const u8, Procedure>(jit.address(id)?) })
}
