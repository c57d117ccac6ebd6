//! The seeded generator of prototypes.

use fastrand::Rng;
use fortlift::abi::{CType, CallPlan, Content, Float, Machine, Operand, Prototype, StructType};
use fortlift::{Abi, Target};

use crate::support::Outcome;

const SCALARS: &str = "bool, i8, u8, i16, u16, i32, u32, i64, i128, u128, ptr, usize, character, \
    f16, f32, f64, long_double, f128, \
    complex(f16), complex(f32), complex(f64), complex(long_double), complex(f128)";

/// Each stands on one side of some ABI's rule.
const STRUCTS: &str = "{i8}, {[i8; 3]}, {[i16; 3]}, {[i8; 7]}, {i32, i32}, {[i8; 11]}, {i64, i64}, \
    {[i8; 17]}, {[i64; 3]}, {[i64; 21]}, {i128}, {i8, i128}, \
    {f16}, {[f16; 3]}, {f32}, {[f32; 1]}, {{f64}}, {f32, f32}, {[f32; 3]}, {complex(f32), [f32; 2]}, {[f32; 5]}, \
    {[f32; 8]}, {f64, f64}, {[f64; 4]}, {[f64; 9]}, {f32, f64}, {complex(f64)}, \
    {long_double}, {[long_double; 5]}, {f128}, {[f128; 3]}, \
    {f32, i32}, {bool, f32}, {i16, f64}, {f64, i8}, {f64, ptr}, {f32, f32, i32}, \
    align(8) {f32}, align(16) {i8}, align(16) {f64, f64}, {align(16) {f64, f64}}, \
    {f32, align(16) {f32}}, \
    union {f32}, union {f32, i32}, union {f64, [f32; 3]}, union {f32, [f32; 3]}, \
    union {[f64; 4], complex(f64)}, {f32, union {f32}}, union {long_double, i64}, \
    union {long_double, [i64; 2]}, union {f128, i64}, union {f128, [f64; 2]}, \
    packed {i8, f64}, packed {f64, i8}, packed {i8, i16, i8}, packed {f64, f64}, packed {i128}, \
    packed(8) {long_double}, packed(4) {f32, f64}, packed {f128}, align(16) packed {i8, i64}, \
    {[packed {i16, i8}; 2]}, \
    align(32) {i8}, align(32) {[f64; 4]}, {align(32) {[f64; 4]}}, align(64) {f32, i32}, \
    align(32) {f128}";

/// The values that a caller supplies: the buffer for a character result, then the arguments.
pub fn inputs(prototype: &Prototype) -> impl Iterator<Item = &CType> {
    let buffer = prototype.result().filter(|ty| **ty == CType::Character);
    buffer.into_iter().chain(prototype.parameters())
}

/// The value that a callee supplies.
pub fn output(prototype: &Prototype) -> Option<&CType> {
    prototype.result().filter(|ty| **ty != CType::Character)
}

/// Whether the callee finds an argument whole in memory, and does not put it together.
pub fn is_in_callers_memory(plan: &CallPlan, position: usize) -> bool {
    plan.arguments().iter().any(|slot| match (slot.content, slot.machine) {
        (Content::Address(of), _) | (Content::Piece { of, .. }, Machine::Block(_)) => {
            of == Operand::Argument(position)
        }
        _ => false,
    })
}

/// What C passes for a variadic argument of this type.
pub fn promoted(ty: &CType) -> CType {
    match *ty {
        CType::F32 => CType::F64,
        CType::Bool | CType::I8 | CType::U8 | CType::I16 | CType::U16 => CType::I32,
        _ => ty.clone(),
    }
}

/// Whether the type, or any type inside it, passes the test.
pub fn holds(ty: &CType, test: &dyn Fn(&CType) -> bool) -> bool {
    test(ty)
        || matches!(ty, CType::Struct(fields) if fields.fields().iter().any(|(ty, _)| holds(ty, test)))
}

pub fn mentions(prototype: &Prototype, test: &dyn Fn(&CType) -> bool) -> bool {
    prototype.parameters().iter().chain(prototype.result()).any(|ty| holds(ty, test))
}

pub fn is_made_of(ty: &CType, float: Float) -> bool {
    *ty == CType::Float(float) || *ty == CType::Complex(float)
}

pub struct Generator {
    target: Target,
    scalars: Vec<CType>,
    structs: Vec<CType>,
    /// Whether it makes unions, and packed and aligned structs.
    goes_beyond_fortran: bool,
    random: Rng,
}

impl Generator {
    /// A generator of the types that the target has and that `keep` accepts.
    pub fn new(target: &Target, seed: u64, keep: &dyn Fn(&CType) -> bool) -> Outcome<Self> {
        let list = |text: &str| -> Outcome<Vec<CType>> {
            let all: Prototype = format!("({text})").parse()?;
            let usable = |ty: &&CType| target.layout(ty).is_ok() && !holds(ty, &|ty| !keep(ty));
            Ok(all.parameters().iter().filter(usable).cloned().collect())
        };
        let (scalars, structs) = (list(SCALARS)?, list(STRUCTS)?);
        let goes_beyond_fortran = structs.iter().any(|ty| ty.to_string().starts_with("union"));
        let random = Rng::with_seed(seed);
        Ok(Self { target: target.clone(), scalars, structs, goes_beyond_fortran, random })
    }

    /// Every type as the result, and as an argument after each number of integers and of reals, to
    /// beyond the last register. An integer and a real follow, to show what it left them.
    pub fn sweep(&self) -> Vec<Prototype> {
        let (integers, reals) = self.registers();
        let mut leads: Vec<(usize, usize)> = (0..=integers + 2).map(|count| (count, 0)).collect();
        if reals > 0 {
            leads.extend((1..=reals + 1).map(|count| (0, count)));
            leads.extend([(integers - 1, reals), (integers, reals - 1), (integers + 1, reals)]);
        }
        let lead =
            |(integers, reals)| [vec![CType::I32; integers], vec![CType::F64; reals]].concat();
        let mut leads: Vec<_> = leads.into_iter().map(lead).collect();
        // Only packed floats use up PowerPC's floating registers while it has general ones left.
        if self.target.abi() == Abi::Ppc64le {
            let floats = |count| StructType::array(CType::F32, count).map(CType::from);
            leads.extend([4, 5].map(|count| [8, count].into_iter().flat_map(floats).collect()));
        }
        let types = self.scalars.iter().chain(&self.structs);
        let cases = types.flat_map(|ty| leads.iter().enumerate().map(move |lead| (ty, lead)));
        cases
            .map(|(ty, (number, lead))| {
                let parameters = lead.iter().cloned().chain([ty.clone(), CType::I8, CType::F32]);
                // A hidden result pointer moves every position, so few cases have a result.
                Prototype::new(parameters).returning((number < 2).then(|| ty.clone()))
            })
            .collect()
    }

    /// Mixes of the listed types and of random structs.
    pub fn mixes(&mut self, count: usize) -> Outcome<Vec<Prototype>> {
        let mix = |_| {
            let parameters: Outcome<Vec<_>> =
                (0..self.random.usize(..16)).map(|_| self.any()).collect();
            let result = (self.random.u8(..8) > 0).then(|| self.any()).transpose()?;
            Ok(Prototype::new(parameters?).returning(result))
        };
        (0..count).map(mix).collect()
    }

    /// The same calls with `...` at a random place, though never first, which C forbids.
    pub fn make_variadic(
        &mut self,
        mut prototypes: Vec<Prototype>,
        latest: impl Fn(usize) -> usize,
    ) -> Vec<Prototype> {
        prototypes.retain(|one| {
            !one.parameters().is_empty() && !mentions(one, &|ty| *ty == CType::Character)
        });
        let split = |one: Prototype| {
            let last = latest(one.parameters().len()).max(1);
            let (named, rest) = one.parameters().split_at(self.random.usize(1..=last));
            let prototype = Prototype::new(named.to_vec()).with_variadic_arguments(rest.to_vec());
            prototype.returning(one.result().cloned())
        };
        prototypes.into_iter().map(split).collect()
    }

    pub fn shuffle(&mut self, prototypes: &mut [Prototype]) {
        self.random.shuffle(prototypes);
    }

    fn any(&mut self) -> Outcome<CType> {
        Ok(match self.random.u8(..10) {
            0..2 => [CType::F32, CType::F64][self.random.usize(..2)].clone(),
            2..4 if !self.structs.is_empty() => {
                self.structs[self.random.usize(..self.structs.len())].clone()
            }
            4..6 if !self.structs.is_empty() => loop {
                let ty = self.structure(2)?;
                if self.target.layout(&ty)?.size <= 80 {
                    break ty;
                }
            },
            _ => self.scalar(),
        })
    }

    /// Half precision is rare, since some compilers must skip every prototype that has it.
    fn scalar(&mut self) -> CType {
        loop {
            let ty = &self.scalars[self.random.usize(..self.scalars.len())];
            if !is_made_of(ty, Float::F16) || self.random.u8(..4) == 0 {
                return ty.clone();
            }
        }
    }

    fn structure(&mut self, depth: u32) -> Outcome<CType> {
        let mut fields = Vec::new();
        for _ in 0..self.random.usize(1..=3) {
            let ty = match self.random.u8(..10) {
                0 if depth > 0 => self.structure(depth - 1)?,
                1..4 => CType::F32,
                4 => CType::F64,
                5 => CType::I8,
                _ => Some(self.scalar()).filter(|ty| *ty != CType::Character).unwrap_or(CType::I16),
            };
            fields.push((ty, if self.random.u8(..5) == 0 { self.random.u32(2..=4) } else { 1 }));
        }
        let mut once_in = |times| self.goes_beyond_fortran && self.random.u8(..times) == 0;
        let (is_union, is_packed, is_aligned) = (once_in(4), once_in(5), once_in(12));
        let mut ty = if is_union { StructType::union(fields) } else { StructType::new(fields) }?;
        if is_packed {
            // This fails if a field is aligned.
            ty = ty.clone().packed([1, 1, 2, 4, 8][self.random.usize(..5)]).unwrap_or(ty);
        }
        Ok(ty.aligned(if is_aligned { 4 << self.random.u32(..5) } else { 1 })?.into())
    }

    /// How many integers and how many reals go in registers. On i386 none do, but the stack's
    /// alignment repeats after four words.
    fn registers(&self) -> (usize, usize) {
        match self.target.abi() {
            Abi::X64SystemV => (6, 8),
            Abi::X64Windows => (4, 4),
            Abi::S390x => (5, 4),
            Abi::I386 => (4, 0),
            Abi::Ppc64le => (8, 13),
            _ => (8, 8),
        }
    }
}
