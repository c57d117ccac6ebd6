//! Where each compiler puts the components of a derived type.

use super::entity::{Declared, Entity, Shape};
use super::symbols::Kind;
use super::{Catalog, TypeId};
use crate::abi::{CType, StructType};
use crate::error::{Result, ensure, error};

#[derive(Debug)]
pub struct Derived {
    pub name: String,
    /// `None` if a procedure declares it.
    pub module: Option<String>,
    pub parent: Option<TypeId>,
    /// The parent comes first.
    pub components: Vec<Component>,
    /// `None` if it is empty.
    pub fields: Option<StructType>,
    pub size: usize,
    /// Whether it has no allocatable component and no finalizer, so that its bytes are all of it.
    pub is_plain: bool,
    pub needs_initialising: bool,
    pub is_abstract: bool,
    /// SEQUENCE or BIND(C), which lets another declaration be of the same type.
    is_repeatable: bool,
}

#[derive(Debug)]
pub struct Component {
    pub entity: Entity,
    pub offset: usize,
    /// Where gfortran keeps a deferred length.
    pub length_offset: Option<usize>,
    pub is_private: bool,
}

#[derive(Default)]
struct Fields {
    all: Vec<(CType, u32)>,
    end: usize,
}

impl Fields {
    /// Gives the offset.
    fn append(&mut self, catalog: &Catalog, field: Option<(CType, usize)>) -> Result<usize> {
        let Some((ty, count)) = field.filter(|(_, count)| *count > 0) else { return Ok(self.end) };
        let layout = catalog.target.layout(&ty)?;
        let count = u32::try_from(count).map_err(|_| error!(Limit, "a component is too large"))?;
        let offset = self.end.next_multiple_of(layout.align as usize);
        self.end = offset.saturating_add(layout.size as usize * count as usize);
        self.all.push((ty, count));
        Ok(offset)
    }
}

impl Catalog {
    pub fn derived(&self, ty: TypeId) -> Result<&Derived> {
        ensure!(self.has_type(ty), ArgumentType, "its type is from another program");
        let known = &self.layouts[ty.scope as usize];
        if let Some(derived) = known.get() {
            return Ok(derived);
        }
        let derived = self.lay_out(ty.scope as usize);
        let derived =
            derived.map_err(|error| error.within(format_args!("TYPE({})", self.type_name(ty))))?;
        Ok(known.get_or_init(|| derived.into()))
    }

    fn lay_out(&self, id: usize) -> Result<Derived> {
        let (scope, unreadable) =
            (&self.symbols.scopes[id], || error!(Unsupported, "it cannot be read"));
        let host = scope.parent.ok_or_else(unreadable)?;
        let named = |name| self.symbols.here(host, name).map(|it| &self.symbols[it]);
        let own = named(&scope.name).find(|it| it.is("DerivedType")).ok_or_else(unreadable)?;
        let has_parameters = scope.symbols.iter().any(|it| it.is("TypeParam"));
        ensure!(!has_parameters, UnsupportedType, "it is a parameterized derived type");

        let (mut fields, mut components, mut parent) = (Fields::default(), Vec::new(), None);
        for name in own.field("components: ").into_iter().flat_map(|list| list.split(',')) {
            let at = self.symbols.here(id, name).next().ok_or_else(unreadable)?;
            let (entity, symbol) = (self.object(at)?, &self.symbols[at]);
            if let (Declared::Type(ty), true) = (&entity.ty, symbol.has("ParentComp")) {
                parent = Some(*ty);
            }
            let offset = fields.append(self, self.field(&entity)?)?;
            let is_flangs =
                self.is_gfortran() || offset == fields.end || symbol.offset() == Some(offset);
            ensure!(is_flangs, Unsupported, "Flang does not put {name} where C would");
            components.push(Component {
                entity,
                offset,
                length_offset: None,
                is_private: symbol.has("PRIVATE"),
            });
        }
        for Component { entity, length_offset, .. } in &mut components {
            if self.is_gfortran() && entity.character_bytes().is_some() && entity.length.is_none() {
                *length_offset = Some(fields.append(self, Some((CType::Isize, 1)))?);
            }
        }
        let fields = (!fields.all.is_empty()).then(|| StructType::new(fields.all)).transpose()?;
        let layout = fields.clone().map(|it| self.target.layout(&it.into())).transpose()?;
        let size = layout.map_or(0, |layout| layout.size as usize);
        ensure!(
            self.is_gfortran() || scope.size == Some(size),
            Unsupported,
            "Flang gives it another size than C would"
        );
        let description = format!(".dt.{}", scope.name);
        let lacks =
            |need| named(&description).any(|it| it.details.contains(&format!(",no{need}needed=1")));
        let host = &self.symbols.scopes[host];
        Ok(Derived {
            name: scope.name.clone(),
            module: (host.kind == Kind::Module).then(|| host.name.clone()),
            parent,
            components,
            fields,
            size,
            is_plain: lacks("destruction"),
            needs_initialising: !lacks("initialization"),
            is_abstract: own.has("ABSTRACT"),
            is_repeatable: own.has("BIND(C)") || own.details.contains(" sequence"),
        })
    }

    /// What stands for a component in a C struct.
    fn field(&self, entity: &Entity) -> Result<Option<(CType, usize)>> {
        let rank = entity.bounds.len();
        if entity.is_dynamic() {
            let data = if entity.shape == Shape::Scalar { 1 } else { 5 + 3 * rank };
            let words = match (&entity.ty, self.is_gfortran()) {
                (Declared::Procedure(_), _) => 1,
                (Declared::Intrinsic(_), false) => 3 + 3 * rank,
                (_, false) => 5 + 3 * rank,
                // The data, the virtual table, and a length for `CLASS(*)`.
                (Declared::Class(_), true) => data + 1,
                (Declared::Unlimited, true) => data + 2,
                (_, true) => data,
            };
            return Ok(Some((CType::Pointer, words)));
        }
        let factors =
            entity.bounds.iter().filter_map(|it| it.extent.as_ref()).chain(&entity.length);
        let count = factors
            .map(|it| it.constant())
            .try_fold(1_usize, |count, factor| count.checked_mul(factor?.max(0) as usize));
        let count =
            count.ok_or_else(|| error!(Unsupported, "{} has no constant size", entity.name))?;
        Ok(match (&entity.ty, entity.character_bytes()) {
            (_, Some(1)) => Some((CType::I8, count)),
            (_, Some(2)) => Some((CType::U16, count)),
            (_, Some(_)) => Some((CType::U32, count)),
            (Declared::Intrinsic(ty), _) => Some((ty.c_type()?, count)),
            (Declared::Type(ty), _) => {
                self.derived(*ty)?.fields.clone().map(|it| (it.into(), count))
            }
            _ => Some((CType::Pointer, count)),
        })
    }

    /// The type, and then each that it extends.
    pub fn ancestors(&self, ty: TypeId) -> impl Iterator<Item = TypeId> {
        std::iter::successors(Some(ty), |ty| self.derived(*ty).ok()?.parent)
    }

    /// F2018 7.5.2.4.
    pub fn is_same_type(&self, one: TypeId, other: TypeId) -> bool {
        one == other
            || self.derived(one).ok().zip(self.derived(other).ok()).is_some_and(|(one, other)| {
                one.is_repeatable
                    && other.is_repeatable
                    && (&one.name, &one.fields) == (&other.name, &other.fields)
            })
    }

    /// The component of that name, the type's own or inherited. A parent has the offset 0.
    pub fn component(&self, ty: TypeId, name: &str) -> Result<&Component> {
        self.derived(ty)?;
        let mut all =
            self.ancestors(ty).filter_map(|ty| self.derived(ty).ok()).flat_map(|it| &it.components);
        all.find(|it| it.entity.name == name).ok_or_else(|| {
            error!(ArgumentValue, "TYPE({}) has no component {name}", self.type_name(ty))
        })
    }

    /// The size of an element of that type, or of one character; 0 if it has none.
    pub fn size_of(&self, ty: &Declared) -> Result<usize> {
        Ok(match ty {
            Declared::Intrinsic(ty) => ty.size(&self.target).unwrap_or(0) as usize,
            Declared::Type(ty) | Declared::Class(ty) => self.derived(*ty)?.size,
            Declared::Address | Declared::Procedure(_) => size_of::<usize>(),
            Declared::Unlimited | Declared::Assumed => 0,
        })
    }
}
