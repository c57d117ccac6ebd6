//! Which variable an address is in, and whether Fortran lets two such places share memory.
//!
//! Different variables never do, unless POINTER, TARGET or storage association says that they may
//! (F2018 15.5.2.13). Whatever cannot be traced to a variable may be anywhere.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use smallvec::SmallVec;

use super::names;
use crate::compiler::fir::{Module, Opcode, Operation, Type, TypeId, Types, ValueId};

/// No address in real code is more operations away from its variable.
const MAX_STEPS: u32 = 200;

/// A name, in a form that means the same in every file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(u64);

impl Key {
    pub fn of(name: &str) -> Self {
        Self(BuildHasherDefault::<DefaultHasher>::default().hash_one(name))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Base {
    /// `call` is 0, or else tells apart the calls that have been inlined.
    Local {
        call: u32,
        variable: ValueId,
    },
    Dummy(usize),
    Global(Key),
    /// A variable of the host procedure.
    Host(Key),
    /// The target of any pointer.
    Pointee,
    /// Memory that the lowering keeps for itself.
    Scratch,
    /// A constant of the source, which nothing writes.
    Literal,
    Anywhere,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Component {
        record: Key,
        position: usize,
    },
    /// From an allocatable's descriptor to its data.
    Allocation,
    /// A range of a COMMON block, or of an EQUIVALENCE's storage.
    Bytes(u64, u64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    /// Values of an intrinsic type.
    Data,
    Descriptors,
    Either,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Place {
    pub base: Base,
    pub path: SmallVec<[Step; 2]>,
    pub holds: Holds,
    pub is_target: bool,
    /// Whether it owns what its descriptors describe. The front end's temporaries hold shallow copies.
    pub is_owner: bool,
    /// Whether it can be read even where the program does not read it.
    pub exists: bool,
    /// VOLATILE or ASYNCHRONOUS.
    pub is_volatile: bool,
}

impl From<Base> for Place {
    fn from(base: Base) -> Self {
        Self {
            base,
            path: SmallVec::new(),
            holds: Holds::Either,
            is_target: base == Base::Pointee,
            is_owner: base != Base::Anywhere,
            exists: matches!(
                base,
                Base::Local { .. } | Base::Dummy(_) | Base::Global(_) | Base::Literal
            ),
            is_volatile: false,
        }
    }
}

impl Place {
    pub fn overlaps(&self, other: &Self) -> bool {
        use Base::*;
        if self.holds != other.holds && ![self.holds, other.holds].contains(&Holds::Either) {
            return false;
        }
        match (self.base, other.base) {
            (Literal, _) | (_, Literal) => false,
            (Anywhere, _) | (_, Anywhere) => true,
            (Pointee, _) | (_, Pointee) => self.may_be_associated(other),
            (a, b) if a == b => !diverge(&self.path, &other.path),
            (Local { .. }, _) | (_, Local { .. }) | (Global(_), Global(_)) => false,
            _ => self.may_be_associated(other),
        }
    }

    /// One may be any part of the other's variable, so only the ends of their paths tell them apart.
    fn may_be_associated(&self, other: &Self) -> bool {
        let [a, b] = [self, other].map(|it| &it.path[it.path.len().saturating_sub(1)..]);
        let are_components = self.holds == other.holds
            && self.holds != Holds::Either
            && matches!(a, [Step::Component { .. }]);
        self.is_target && other.is_target && !(are_components && diverge(a, b))
    }

    /// Whether its address may be null, or stale.
    pub fn may_be_unallocated(&self) -> bool {
        matches!(self.base, Base::Pointee | Base::Anywhere) || self.path.contains(&Step::Allocation)
    }
}

fn diverge(a: &[Step], b: &[Step]) -> bool {
    for steps in a.iter().zip(b) {
        match steps {
            (Step::Bytes(start, end), Step::Bytes(from, to)) => return end <= from || to <= start,
            (a, b) if a == b => {}
            (Step::Component { record, .. }, Step::Component { record: other, .. }) => {
                return record == other;
            }
            _ => return false,
        }
    }
    false
}

/// Finds the places of one function's values.
#[derive(Default)]
pub struct Places {
    parameters: Vec<ValueId>,
    /// The host's variables that share storage, which an internal procedure's own FIR does not say.
    associated: HashSet<Key>,
    /// Local variables whose memory is in fact the caller's.
    pub borrowed: HashSet<ValueId>,
}

impl Places {
    pub fn new(fir: &Module, function: &Operation) -> Self {
        let entry = function.regions.first().and_then(|region| region.first());
        let host = function.optional_text("fir.host_symbol").and_then(|host| {
            fir.children(fir.root()).find(|it| it.optional_text("sym_name") == Some(host))
        });
        let shares = |it: &&Operation| {
            it.opcode == Opcode::Declare
                && (has_storage(it) || it.has_flag("fortran_attrs", "cray_pointee"))
        };
        let shared = host.into_iter().flat_map(|host| fir.walk(host)).filter(shares);
        Self {
            parameters: entry.map(|it| fir[*it].arguments.to_vec()).unwrap_or_default(),
            associated: shared
                .filter_map(|it| it.optional_text("uniq_name"))
                .map(Key::of)
                .collect(),
            borrowed: HashSet::new(),
        }
    }

    /// What an address points to, or what a box describes.
    pub fn of(&self, fir: &Module, value: ValueId) -> Place {
        let (types, ty) = (&fir.types, fir.type_of(value));
        let object = match types[ty] {
            Type::Box { polymorphic: false, .. } => types.object_element(ty),
            Type::Reference(to) | Type::Pointer(to) | Type::Heap(to) => types.element(to),
            _ => return self.trace(fir, value, MAX_STEPS),
        };
        let mut place = self.trace(fir, value, MAX_STEPS);
        place.is_volatile |= types.is_volatile(ty);
        place.holds = match types[object] {
            Type::Box { .. } => Holds::Descriptors,
            // Flang addresses any storage as bytes.
            Type::Integer { bits: 8, .. } => Holds::Either,
            _ if number_bytes(types, object).is_some() => Holds::Data,
            _ => Holds::Either,
        };
        place
    }

    fn trace(&self, fir: &Module, value: ValueId, steps: u32) -> Place {
        use Opcode::*;
        let anywhere = Place::from(Base::Anywhere);
        let Some(operation) = fir.definition(value) else {
            let position = self.parameters.iter().position(|it| *it == value);
            return position
                .filter(|_| is_address(fir, value))
                .map_or(anywhere, |it| Base::Dummy(it).into());
        };
        let source = || match operation.operands.first().zip(steps.checked_sub(1)) {
            Some((first, steps)) if is_address(fir, *first) => self.trace(fir, *first, steps),
            _ => Base::Anywhere.into(),
        };
        let is_owner = operation.optional_text("uniq_name").is_some_and(|it| it.starts_with("_Q"));
        let local = Place { is_owner, ..Base::Local { call: 0, variable: value }.into() };
        match operation.opcode {
            Alloca if !self.borrowed.contains(&value) => {
                Place { exists: operation.operands.is_empty(), ..local }
            }
            AllocMem if is_temporary(operation) => Place { exists: false, ..local },
            AddressOf
                if operation.optional_text("symbol").is_some_and(|it| it.starts_with("_QQcl")) =>
            {
                Base::Literal.into()
            }
            AddressOf => operation
                .optional_text("symbol")
                .map_or(anywhere, |name| Base::Global(Key::of(&names::symbol(name))).into()),
            Declare => self.declared(fir, operation, source()),
            Convert | Identity => source(),
            ArrayCoor | Embox | Rebox | BoxAddr | EmboxChar | UnboxChar | Target => {
                Place { exists: false, ..source() }
            }
            CoordinateOf => component(fir, operation, source()),
            Load => allocation(fir, operation, source()),
            _ => anywhere,
        }
    }

    fn declared(&self, fir: &Module, declaration: &Operation, mut place: Place) -> Place {
        let has = |flag| declaration.has_flag("fortran_attrs", flag);
        let name = Key::of(declaration.optional_text("uniq_name").unwrap_or_default());
        if place.base == Base::Anywhere && has("host_assoc") && !self.associated.contains(&name) {
            place = Place { exists: true, ..Base::Host(name).into() };
        }
        if has("cray_pointee") {
            place = Base::Anywhere.into();
        }
        if has_storage(declaration) {
            let types = &fir.types;
            let bytes = declaration.results.first().and_then(|result| {
                let ty = types.pointee(fir.type_of(*result));
                let mut extents = types.extents(ty).iter();
                extents.try_fold(number_bytes(types, types.element(ty))?, |n, it| {
                    // Old programs declare a work array with one element, and use more.
                    n.checked_mul(it.filter(|it| *it > 1)?)
                })
            });
            let start = declaration.integer_or("storage_offset", 0).unwrap_or(0).unsigned_abs();
            let end = start.saturating_add(bytes.unwrap_or(u64::MAX));
            // Each scoping unit says for itself whether a COMMON block's variable is a TARGET.
            (place.is_target, place.exists) = (true, place.base != Base::Anywhere);
            place.path = [Step::Bytes(start, end)][..].into();
        }
        place.is_target |= has("target");
        place.exists &= !has("optional");
        place.is_volatile |= has("volatile") || has("asynchronous");
        place
    }
}

/// Whether it allocates one of the front end's own arrays.
pub fn is_temporary(allocation: &Operation) -> bool {
    allocation.opcode == Opcode::AllocMem
        && allocation.optional_text("bindc_name").is_some_and(|it| it.starts_with(".tmp"))
}

/// The size of a number or a logical value.
pub fn number_bytes(types: &Types, ty: TypeId) -> Option<u64> {
    match types[ty] {
        Type::Integer { bits, .. } => Some(bits.div_ceil(8).next_power_of_two().into()),
        Type::Logical { kind } => Some(kind.into()),
        Type::Real(format) => Some(format.machine_type().bytes().into()),
        Type::Complex(part) if let Type::Real(format) = types[part] => {
            Some(2 * u64::from(format.machine_type().bytes()))
        }
        _ => None,
    }
}

fn has_storage(declaration: &Operation) -> bool {
    declaration.groups().is_ok_and(|[_, _, _, _, storage]| !storage.is_empty())
}

pub fn is_address(fir: &Module, value: ValueId) -> bool {
    use Type::*;
    matches!(
        fir.kind_of(value),
        Reference(_) | Pointer(_) | Heap(_) | Address | Box { .. } | CharacterBox { .. }
    )
}

fn component(fir: &Module, operation: &Operation, mut place: Place) -> Place {
    let record = operation.operands.first().map(|it| fir.types.object(fir.type_of(*it)));
    match (record.map(|it| &fir.types[it]), operation.integers("field_indices")) {
        (Some(Type::Record(name)), Ok(path @ [position @ (0..), ..])) => {
            place
                .path
                .push(Step::Component { record: Key::of(name), position: *position as usize });
            place.exists &= path.len() == 1;
        }
        _ => place.exists = false,
    }
    place
}

/// What the descriptor that is loaded from a place describes.
fn allocation(fir: &Module, load: &Operation, mut place: Place) -> Place {
    let inner = load.results.first().and_then(|it| match fir.kind_of(*it) {
        Type::Box { inner, .. } => Some(&fir.types[*inner]),
        _ => None,
    });
    let Place { is_owner, is_volatile, .. } = place;
    match inner {
        Some(Type::Heap(_)) if is_owner => {
            place.path.push(Step::Allocation);
            Place { exists: false, ..place }
        }
        Some(Type::Pointer(_)) if is_owner => Place { is_volatile, ..Base::Pointee.into() },
        _ => Place { is_volatile, ..Base::Anywhere.into() },
    }
}
