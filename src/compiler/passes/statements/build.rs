//! Writes a run of new operations.

use std::collections::HashMap;

use crate::compiler::fir::{
    Arithmetic, Attribute, Block, IntegerOperator, Math, Module, Opcode, OperationId, Real, Type,
    TypeId, ValueId,
};

/// Numbers of `arith.cmpi`'s and `arith.cmpf`'s predicates.
pub const EQUAL: i64 = 0;
pub const GREATER: i64 = 4;
pub const LESS: i64 = 2;
pub const REAL_GREATER: i64 = 2;
pub const REAL_LESS: i64 = 4;

/// The body of a nest of loops.
type Pass<'p, 'b> = dyn FnMut(&mut Builder<'b>, &[ValueId], &[ValueId]) -> Vec<ValueId> + 'p;

pub struct Builder<'b> {
    pub fir: &'b mut Module,
    /// The new operations have its position.
    like: OperationId,
    pub operations: Vec<OperationId>,
}

pub fn groups(sizes: &[usize]) -> (&'static str, Attribute) {
    ("operandSegmentSizes", Attribute::Integers(sizes.iter().map(|it| *it as i64).collect()))
}

impl<'b> Builder<'b> {
    pub fn new(fir: &'b mut Module, like: OperationId) -> Self {
        Self { fir, like, operations: Vec::new() }
    }

    pub fn ty(&mut self, ty: Type) -> TypeId {
        self.fir.types.intern(ty, false)
    }

    pub fn index_type(&mut self) -> TypeId {
        self.ty(Type::Integer { bits: 64, unsigned: false })
    }

    pub fn truth_type(&mut self) -> TypeId {
        self.ty(Type::Integer { bits: 1, unsigned: false })
    }

    pub fn statement(&mut self, opcode: Opcode, operands: &[ValueId]) {
        self.operations.push(self.fir.create(self.like, opcode, [operands, &[]], vec![], vec![]));
    }

    pub fn value(
        &mut self,
        opcode: Opcode,
        ty: TypeId,
        operands: &[ValueId],
        attributes: Vec<(&str, Attribute)>,
    ) -> ValueId {
        let result = self.fir.new_value(ty);
        self.operations.push(self.fir.create(
            self.like,
            opcode,
            [operands, &[result]],
            attributes,
            vec![],
        ));
        result
    }

    /// `text` is as FIR writes it.
    pub fn constant(&mut self, ty: TypeId, text: &str) -> ValueId {
        self.value(Opcode::Constant, ty, &[], vec![("value", Attribute::Number(text.into()))])
    }

    pub fn index(&mut self, number: i64) -> ValueId {
        let ty = self.index_type();
        self.constant(ty, &number.to_string())
    }

    pub fn truth(&mut self, holds: bool) -> ValueId {
        let ty = self.truth_type();
        self.constant(ty, if holds { "1" } else { "0" })
    }

    /// A number of a real or an integer type. An integer's infinities are its limits.
    pub fn number(&mut self, ty: TypeId, real: f64) -> ValueId {
        let text = match self.fir.types[ty] {
            Type::Real(Real::Single) => format!("{:#X}", (real as f32).to_bits()),
            Type::Real(_) => format!("{:#X}", real.to_bits()),
            Type::Integer { bits, .. } if real.is_infinite() => {
                (real as i64 >> (64 - bits)).to_string()
            }
            _ => (real as i64).to_string(),
        };
        self.constant(ty, &text)
    }

    pub fn is_finite(&mut self, real: ValueId) -> ValueId {
        let ty = self.fir.type_of(real);
        let (size, infinity) = (
            self.value(Opcode::Math(Math::Abs), ty, &[real], vec![]),
            self.number(ty, f64::INFINITY),
        );
        self.compare(REAL_LESS, size, infinity)
    }

    pub fn convert(&mut self, value: ValueId, ty: TypeId) -> ValueId {
        if self.fir.type_of(value) == ty {
            value
        } else {
            self.value(Opcode::Convert, ty, &[value], vec![])
        }
    }

    /// Its result has the type of its operands.
    pub fn binary(&mut self, opcode: Opcode, a: ValueId, b: ValueId) -> ValueId {
        self.value(opcode, self.fir.type_of(a), &[a, b], vec![])
    }

    pub fn integer(&mut self, operator: IntegerOperator, a: ValueId, b: ValueId) -> ValueId {
        self.binary(Opcode::Integer(operator), a, b)
    }

    /// A sum or a product, of reals or of integers.
    pub fn arithmetic(&mut self, operator: Arithmetic, a: ValueId, b: ValueId) -> ValueId {
        match (self.fir.kind_of(a), operator) {
            (Type::Real(_), _) => self.binary(Opcode::Real(operator), a, b),
            (_, Arithmetic::Multiply) => self.integer(IntegerOperator::Multiply, a, b),
            _ => self.integer(IntegerOperator::Add, a, b),
        }
    }

    /// The next sum by Kahan's method, and what the addition rounded away.
    pub fn add_compensated(&mut self, [sum, excess]: [ValueId; 2], term: ValueId) -> Vec<ValueId> {
        let term = self.arithmetic(Arithmetic::Subtract, term, excess);
        let next = self.arithmetic(Arithmetic::Add, sum, term);
        let added = self.arithmetic(Arithmetic::Subtract, next, sum);
        vec![next, self.arithmetic(Arithmetic::Subtract, added, term)]
    }

    pub fn compare(&mut self, predicate: i64, a: ValueId, b: ValueId) -> ValueId {
        let opcode = match self.fir.kind_of(a) {
            Type::Real(_) => Opcode::CompareReals,
            _ => Opcode::Integer(IntegerOperator::Compare),
        };
        let (ty, predicate) = (self.truth_type(), Attribute::Number(predicate.to_string().into()));
        self.value(opcode, ty, &[a, b], vec![("predicate", predicate)])
    }

    pub fn not(&mut self, condition: ValueId) -> ValueId {
        let one = self.truth(true);
        self.integer(IntegerOperator::Xor, condition, one)
    }

    pub fn all(&mut self, conditions: &[ValueId]) -> ValueId {
        let always = self.truth(true);
        conditions.iter().fold(always, |all, it| self.integer(IntegerOperator::And, all, *it))
    }

    pub fn choose(&mut self, condition: ValueId, yes: ValueId, no: ValueId) -> ValueId {
        self.value(Opcode::Choose, self.fir.type_of(yes), &[condition, yes, no], vec![])
    }

    pub fn load(&mut self, address: ValueId) -> ValueId {
        self.value(
            Opcode::Load,
            self.fir.types.pointee(self.fir.type_of(address)),
            &[address],
            vec![],
        )
    }

    pub fn shape(&mut self, extents: &[ValueId]) -> ValueId {
        let ty = self.ty(Type::Other(format!("!fir.shape<{}>", extents.len()).into()));
        self.value(Opcode::Shape, ty, extents, vec![])
    }

    /// The address of a new local variable.
    pub fn variable(&mut self, ty: TypeId) -> ValueId {
        let (reference, name) = (self.ty(Type::Reference(ty)), Attribute::String(".tmp".into()));
        let attributes =
            vec![groups(&[0, 0]), ("in_type", Attribute::Type(ty)), ("bindc_name", name)];
        self.value(Opcode::Alloca, reference, &[], attributes)
    }

    /// Allocates an array. `known` has those of its extents that are constant. Where `unless` is true,
    /// it gives null.
    pub fn temporary(
        &mut self,
        element: TypeId,
        extents: &[ValueId],
        known: Vec<Option<u64>>,
        unless: Option<ValueId>,
    ) -> ValueId {
        let mut operands =
            Vec::from_iter(extents.iter().zip(&known).filter(|it| it.1.is_none()).map(|it| *it.0));
        let array = self.ty(Type::Array { extents: known, element });
        let name = Attribute::String(".tmp.array".into());
        let mut attributes = vec![
            groups(&[0, operands.len()]),
            ("in_type", Attribute::Type(array)),
            ("bindc_name", name),
        ];
        attributes.extend(unless.map(|_| ("unless_last", Attribute::Unit)));
        operands.extend(unless);
        let ty = self.ty(Type::Heap(array));
        self.value(Opcode::AllocMem, ty, &operands, attributes)
    }

    /// The address of an element of an array that is given by its address and its shape.
    pub fn element_of(&mut self, array: [ValueId; 2], subscripts: &[ValueId]) -> ValueId {
        let ty =
            self.ty(Type::Reference(self.fir.types.object_element(self.fir.type_of(array[0]))));
        let sizes = groups(&[1, 1, 0, subscripts.len(), 0]);
        self.value(Opcode::ArrayCoor, ty, &[&array, subscripts].concat(), vec![sizes])
    }

    /// Stores to such an element. As a loop's body, it carries nothing.
    pub fn store_element(
        &mut self,
        value: ValueId,
        array: [ValueId; 2],
        subscripts: &[ValueId],
    ) -> Vec<ValueId> {
        let address = self.element_of(array, subscripts);
        self.statement(Opcode::Store, &[value, address]);
        Vec::new()
    }

    /// A box of the contiguous array at an address.
    pub fn embox(&mut self, address: ValueId, extents: &[ValueId]) -> ValueId {
        let element = self.fir.types.object_element(self.fir.type_of(address));
        let (inner, shape) = (
            self.ty(Type::Array { extents: vec![None; extents.len()], element }),
            self.shape(extents),
        );
        let ty = self.ty(Type::Box { inner, polymorphic: false });
        self.value(Opcode::Embox, ty, &[address, shape], vec![groups(&[1, 1, 0, 0, 0])])
    }

    pub fn base_address(&mut self, boxed: ValueId) -> ValueId {
        let ty = self.ty(Type::Reference(self.fir.types.object(self.fir.type_of(boxed))));
        self.value(Opcode::BoxAddr, ty, &[boxed], vec![])
    }

    pub fn is_allocated(&mut self, boxed: ValueId) -> ValueId {
        let (address, ty) = (self.base_address(boxed), self.truth_type());
        self.value(Opcode::IsPresent, ty, &[address], vec![])
    }

    pub fn extents(&mut self, boxed: ValueId) -> Vec<ValueId> {
        let (types, ty) = (&self.fir.types, self.fir.type_of(boxed));
        let (rank, ty) = (types.extents(types.object(ty)).len(), self.index_type());
        let extent = |dimension| {
            let (dimension, results) =
                (self.index(dimension), [(); 3].map(|()| self.fir.new_value(ty)));
            let operands = [boxed, dimension];
            self.operations.push(self.fir.create(
                self.like,
                Opcode::BoxDims,
                [&operands, &results],
                vec![],
                vec![],
            ));
            results[1]
        };
        (0..rank as i64).map(extent).collect()
    }

    /// The address of a box's element. The subscripts count from 1.
    pub fn element(&mut self, boxed: ValueId, subscripts: &[ValueId]) -> ValueId {
        let ty = self.ty(Type::Reference(self.fir.types.object_element(self.fir.type_of(boxed))));
        let operands = [&[boxed], subscripts].concat();
        self.value(Opcode::ArrayCoor, ty, &operands, vec![groups(&[1, 0, 0, subscripts.len(), 0])])
    }

    pub fn copy(&mut self, id: OperationId, renamed: &mut HashMap<ValueId, ValueId>) {
        self.operations.push(self.fir.copy(id, renamed));
    }

    fn region(
        &mut self,
        arguments: &[ValueId],
        body: impl FnOnce(&mut Self) -> Vec<ValueId>,
    ) -> (Vec<crate::compiler::fir::BlockId>, Vec<ValueId>) {
        let outside = std::mem::take(&mut self.operations);
        let yielded = body(self);
        self.statement(Opcode::Yield, &yielded);
        let operations = std::mem::replace(&mut self.operations, outside);
        let results = yielded.iter().map(|it| self.fir.new_value(self.fir.type_of(*it))).collect();
        (vec![self.fir.new_block(Block { arguments: arguments.into(), operations })], results)
    }

    /// With `is_rare`, the second arm is laid out of the way.
    pub fn branch(
        &mut self,
        condition: ValueId,
        is_rare: bool,
        yes: impl FnOnce(&mut Self) -> Vec<ValueId>,
        no: impl FnOnce(&mut Self) -> Vec<ValueId>,
    ) -> Vec<ValueId> {
        let ((yes, results), (no, _)) = (self.region(&[], yes), self.region(&[], no));
        let attributes = Vec::from_iter(is_rare.then_some(("rarely_false", Attribute::Unit)));
        let id = self.fir.create(
            self.like,
            Opcode::If,
            [&[condition], &results],
            attributes,
            vec![yes, no],
        );
        self.operations.push(id);
        results
    }

    /// Loops over a shape in array element order. `body` gets the subscripts and the values that are
    /// carried round, and gives those for the next pass. With none, the passes are independent.
    pub fn nest(
        &mut self,
        extents: &[ValueId],
        carried: &[ValueId],
        body: &mut Pass<'_, 'b>,
    ) -> Vec<ValueId> {
        let one = self.index(1);
        self.loops(one, extents, carried, body)
    }

    /// Nothing stands between the loops, so that a later rewrite knows them for a nest.
    fn loops(
        &mut self,
        one: ValueId,
        extents: &[ValueId],
        carried: &[ValueId],
        body: &mut Pass<'_, 'b>,
    ) -> Vec<ValueId> {
        let Some((&extent, inner)) = extents.split_last() else { return body(self, &[], carried) };
        let ty = self.index_type();
        let types = [ty].into_iter().chain(carried.iter().map(|it| self.fir.type_of(*it)));
        let arguments =
            Vec::from_iter(Vec::from_iter(types).into_iter().map(|it| self.fir.new_value(it)));
        let (region, results) = self.region(&arguments, |own| {
            own.loops(one, inner, &arguments[1..], &mut |own, subscripts, carried| {
                body(own, &[subscripts, &arguments[..1]].concat(), carried)
            })
        });
        let mut attributes = vec![groups(&[1, 1, 1, 0, carried.len()])];
        attributes.extend(carried.is_empty().then_some(("unordered", Attribute::Unit)));
        let operands = [&[one, extent, one], carried].concat();
        let id = self.fir.create(
            self.like,
            Opcode::DoLoop,
            [&operands, &results],
            attributes,
            vec![region],
        );
        self.operations.push(id);
        results
    }
}
