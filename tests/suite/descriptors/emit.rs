//! A chain through the library.

use fortlift::cranelift_codegen::ir::{InstBuilder, Value, types};
use fortlift::{
    Attribute, Bounds, Category, Descriptor, Element, Emitter, Index, LowerBounds, Result, View,
};

use super::DATA;
use super::chain::*;

/// Where a chain's numbers come from.
#[derive(Clone, Copy)]
pub enum Numbers<'n> {
    Constant(&'n [i64]),
    /// An array of `i64`. Every third is read as an `i32`, as a default integer would be.
    Memory(Value),
    /// Constants, but for those whose bit is set, which come from memory.
    Mixed(&'n [i64], Value, u64),
}

/// Room for any descriptor.
pub const ROOM: usize = 400;

pub struct Walk<'w, 'a, 'f> {
    f: &'w mut Emitter<'a, 'f>,
    numbers: Numbers<'w>,
    taken: usize,
    /// The addresses of Flang's descriptions of the derived types.
    type_info: [i64; 3],
    /// If given, each descriptor that the Fortran form shows is stored here, `ROOM` apart.
    out: Option<(Value, usize)>,
}

impl<'w, 'a, 'f> Walk<'w, 'a, 'f> {
    pub fn new(f: &'w mut Emitter<'a, 'f>, numbers: Numbers<'w>) -> Self {
        Self { f, numbers, taken: 0, type_info: [0; 3], out: None }
    }

    pub fn with_type_info(self, type_info: [i64; 3]) -> Self {
        Self { type_info, ..self }
    }

    pub fn showing(self, out: Value) -> Self {
        Self { out: Some((out, 0)), ..self }
    }

    /// Gives the last pointer's view.
    pub fn chain(&mut self, chain: &Chain, base: Value) -> Result<View> {
        let Entity { ty, rank, .. } = chain.array;
        let length = ty.is(Category::Character).then(|| self.next());
        let element = self.element(ty, length)?;
        let shape: Vec<_> = (1..=rank)
            .map(|dim| match chain.assumed_size && dim == rank {
                true => Bounds::assumed_size(self.next()),
                false => Bounds::new(self.next(), self.next()),
            })
            .collect();
        let mut view = self.f.embox(base, element, shape)?;
        if self.out.is_some() {
            self.show(&view, Attribute::Other)?;
        }
        chain.steps.iter().try_for_each(|step| self.step(step, &view).map(|next| view = next))?;
        Ok(view)
    }

    fn next(&mut self) -> Index {
        let at = self.taken;
        self.taken += 1;
        let memory = match self.numbers {
            Numbers::Constant(numbers) => return numbers[at].into(),
            Numbers::Mixed(numbers, _, bits) if bits >> (at % 64) & 1 == 0 => {
                return numbers[at].into();
            }
            Numbers::Memory(memory) | Numbers::Mixed(_, memory, _) => memory,
        };
        let number = self.f.ins().load(types::I64, DATA, memory, 8 * at as i32);
        if at.is_multiple_of(3) { self.f.ins().ireduce(types::I32, number) } else { number }.into()
    }

    /// With no length, a character's is left to the view.
    fn element(&mut self, ty: Type, length: Option<Index>) -> Result<Element> {
        Ok(match (ty, length) {
            (Type::Intrinsic(ty), Some(length)) => Element::character(ty, length),
            (Type::Intrinsic(ty), None) => ty.into(),
            _ => Element::derived(ty.size(), Some(self.f.value(self.type_info[ty.number()])?)),
        })
    }

    fn step(&mut self, step: &Step, source: &View) -> Result<View> {
        let mut view = source.clone();
        if let Some(ty) = step.narrowed {
            let element = self.element(ty, None)?;
            view = self.f.narrow(&view, element)?;
        }
        if let Some(forms) = &step.subscripts {
            let subscripts: Vec<_> = forms.iter().map(|form| self.subscript(*form)).collect();
            view = self.f.section(&view, subscripts)?;
        }
        if let Some(part) = step.part {
            view = self.part(part, &view)?;
        }
        let (target, rank) = (view.clone(), step.pointer.rank);
        if step.pointer.ty != step.target.ty {
            let parent = self.element(step.pointer.ty, None)?;
            view = self.f.narrow(&view, parent)?;
        } else if step.pointer.class == Class::Star {
            view = view.unlimited();
        }
        view = match step.binding {
            Binding::Plain => view,
            Binding::LowerBounds => {
                let lower_bounds: Vec<_> = (0..rank).map(|_| self.next()).collect();
                self.f.rebound(&view, lower_bounds)?
            }
            Binding::Remap => {
                let shape: Vec<_> =
                    (0..rank).map(|_| Bounds::new(self.next(), self.next())).collect();
                self.f.remap(&view, shape)?
            }
        };
        // A pointer's bounds are what `LBOUND` gives, which differs in an empty dimension.
        let lower_bounds: Result<Vec<_>> =
            (1..=rank).map(|dim| self.f.lower_bound(&view, dim)).collect();
        view = self.f.rebound(&view, lower_bounds?)?;
        if self.out.is_some() {
            let pointer = self.show(&view, Attribute::Pointer)?;
            step.passed.map(|passed| self.pass(passed, step, &target, pointer)).transpose()?;
        }
        Ok(view)
    }

    fn subscript(&mut self, form: Subscript) -> fortlift::Subscript {
        match form {
            Subscript::Scalar => self.next().into(),
            Subscript::All => fortlift::Subscript::ALL,
            Subscript::Range => fortlift::Subscript::triplet(self.next(), self.next(), 1),
            Subscript::Triplet => {
                fortlift::Subscript::triplet(self.next(), self.next(), self.next())
            }
        }
    }

    fn part(&mut self, part: Part, view: &View) -> Result<View> {
        match part {
            Part::Real => self.f.real_part(view),
            Part::Imaginary => self.f.imaginary_part(view),
            Part::Substring => {
                let (first, last) = (self.next(), self.next());
                self.f.substring(view, first, last)
            }
            Part::Component(&Component { offset, bounds, ty, .. }) => {
                let origin = offset - bounds.map_or(0, |(lower, _)| lower * ty.size());
                let offset: Index = match bounds.map_or(0.into(), |_| self.next()) {
                    Index::Constant(at) => (origin + at * ty.size()).into(),
                    Index::Value(at) => {
                        let bytes = self.f.ins().imul_imm_s(at, ty.size());
                        self.f.ins().iadd_imm_s(bytes, origin).into()
                    }
                };
                let length = ty.is(Category::Character).then_some(COMPONENT_LENGTH.into());
                let element = self.element(ty, length)?;
                self.f.component(view, offset, element)
            }
        }
    }

    fn pass(&mut self, how: Passed, step: &Step, target: &View, pointer: Descriptor) -> Result<()> {
        match how {
            // Flang leaves the lower bounds of a whole array that is not a pointer to the callee.
            Passed::Target if !step.source_is_pointer => {
                self.show(target, Attribute::Other)?;
            }
            Passed::Target => {
                let ones = self.f.rebound(target, vec![1; target.rank()])?;
                self.show(&ones, Attribute::Other)?;
            }
            Passed::BindC => {
                let zeros = self.f.rebound(target, vec![0; target.rank()])?;
                let view =
                    if step.target.ty.is_interoperable() { zeros } else { zeros.unlimited() };
                self.show(&view, Attribute::Other)?;
            }
            Passed::Relayed(bounds) => {
                let any = Descriptor::assumed_rank(pointer.address(), pointer.element());
                let element = any.element();
                let kept = bounds == LowerBounds::Kept;
                let attribute = if kept { Attribute::Pointer } else { Attribute::Other };
                let (copy, place) = (self.f.rebox(&any, element, bounds, attribute)?, self.place());
                self.f.copy_descriptor(&copy, place)?;
            }
        }
        Ok(())
    }

    fn place(&mut self) -> Value {
        let (out, shown) = self.out.as_mut().expect("a place for descriptors");
        *shown += 1;
        self.f.ins().iadd_imm_u(*out, ((*shown - 1) * ROOM) as i64)
    }

    fn show(&mut self, view: &View, attribute: Attribute) -> Result<Descriptor> {
        let place = self.place();
        self.f.store_at(view, attribute, place)
    }
}
