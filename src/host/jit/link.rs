//! Links a definition with all that it reaches. A link that fails changes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cranelift_codegen::gimli::write::{Address, EndianVec};
use cranelift_codegen::gimli::{DW_EH_PE_absptr, NativeEndian};
use cranelift_module::{
    FuncOrDataId as Id, Init, Linkage, ModuleReloc, ModuleRelocTarget, default_libcall_names,
};

use super::code_map::{Code, Listing};
use super::group::{Group, Registered};
use super::memory::{self, Block};
use super::slots::{Contents, Slot, Slots, State};
use super::{debugger::Record, module::Lazy, profiler, relocations, symbols::Symbols};
use crate::error::{Result, ensure, error};
use crate::host::{definitions::target, origin::is_runtime_entry, unwind::eh_frame};

/// A waiting definition that is part of this link.
struct Member<'s> {
    id: Id,
    slot: &'s Slot,
    contents: &'s Contents,
    address: usize,
    /// With the stubs that follow a function.
    length: usize,
}

/// The address of a definition, or of the symbol that a declaration stands for.
pub(super) fn link(jit: &mut Lazy, root: Id) -> Result<usize> {
    let slot = &jit.slots.all[&root];
    match slot.state {
        State::Linked(address, _) => return Ok(address),
        State::Declared => {
            let address = jit.symbols.find(&slot.name).map(<*const u8>::expose_provenance);
            return address
                .ok_or_else(|| error!(UnresolvedSymbol, "nothing defines `{}`", slot.name));
        }
        State::Waiting(..) => {}
    }
    let (mut members, needs) = reach(&jit.slots, root);
    let imports =
        resolve(&jit.slots, &jit.symbols, &members).map_err(|it| it.within(&slot.name))?;
    let no_room = |cause| error!(Module, "no memory to link `{}`: {cause}", slot.name);
    let blocks = place(jit, &mut members).map_err(no_room)?;
    members.iter().try_for_each(|member| write(&jit.slots, member, &members, &imports))?;
    blocks.iter().flatten().try_for_each(Block::seal).map_err(no_room)?;

    let group = Arc::new(announce(jit, &members, needs, blocks)?);
    // Each group has its own copy of a text, or the text would keep its first user alive.
    let linked = members.iter().filter(|member| member.id == root || !member.slot.is_text());
    for (id, address) in linked.map(|member| (member.id, member.address)).collect::<Vec<_>>() {
        jit.has_code |= matches!(id, Id::Func(_));
        let state = State::Linked(address, Some(group.clone()));
        jit.slots.all.entry(id).and_modify(|slot| slot.state = state);
    }
    link(jit, root)
}

/// The waiting definitions that one reaches, in order, and the groups that they refer to.
fn reach(slots: &Slots, root: Id) -> (Vec<Member<'_>>, Vec<Arc<Group>>) {
    let (mut seen, mut next) = (BTreeSet::from([root]), vec![root]);
    let (mut members, mut needs) = (Vec::new(), BTreeMap::new());
    while let Some(id) = next.pop() {
        let slot = &slots.all[&id];
        needs.extend(slot.group().map(|group| (group.link, group.clone())));
        if let State::Waiting(contents, to) = &slot.state {
            members.push(Member { id, slot, contents, address: 0, length: 0 });
            next.extend(to.iter().filter_map(target).filter(|id| seen.insert(*id)));
        }
    }
    members.sort_unstable_by_key(|member| member.id);
    (members, needs.into_values().collect())
}

/// The name and linkage of a relocation's target, unless the module defines that.
fn import(slots: &Slots, relocation: &ModuleReloc) -> Result<Option<(Arc<str>, Linkage)>> {
    match (target(relocation).map(|id| &slots.all[&id]), &relocation.name) {
        (Some(Slot { name, linkage, state: State::Declared, .. }), _) => {
            Ok(Some((name.clone(), *linkage)))
        }
        (Some(_), _) => Ok(None),
        (_, ModuleRelocTarget::LibCall(call)) => {
            Ok(Some((default_libcall_names()(*call).into(), Linkage::Import)))
        }
        (_, other) => Err(error!(Unsupported, "a JIT cannot refer to {other}")),
    }
}

type Imports = BTreeMap<Arc<str>, usize>;

fn resolve(slots: &Slots, symbols: &Symbols, members: &[Member]) -> Result<Imports> {
    let mut wanted = BTreeMap::new();
    for relocation in members.iter().flat_map(|member| member.slot.relocations()) {
        wanted.extend(import(slots, relocation)?);
    }
    if let Some(old) = wanted.keys().find_map(|name| symbols.objection(name)) {
        return Err(error!(Unsupported, "{old}"));
    }
    let (mut imports, mut missing) = (Imports::new(), Vec::new());
    for (name, linkage) in wanted {
        let found = if linkage.requires_definition() { None } else { symbols.find(&name) };
        match found.or((linkage == Linkage::Preemptible).then(std::ptr::null)) {
            Some(address) => drop(imports.insert(name, address.expose_provenance())),
            None => missing.push(name),
        }
    }
    let remedy = match missing.iter().any(|name| is_runtime_entry(name)) {
        true => "give the JIT a Flang runtime that has it, through `with_runtime`",
        false => "define it, or give the JIT a library or an address for it",
    };
    let listed: Vec<_> = missing.iter().take(8).map(|name| format!("`{name}`")).collect();
    let more = if missing.len() > listed.len() { " and more" } else { "" };
    ensure!(
        missing.is_empty(),
        UnresolvedSymbol,
        "nothing defines {}{more}; {remedy}",
        listed.join(", ")
    );
    Ok(imports)
}

/// Gives each member its address. Constants share the code's block, unless that is near code.
fn place(jit: &Lazy, members: &mut [Member]) -> std::io::Result<[Option<Block>; 2]> {
    let least = jit.isa.symbol_alignment().max(jit.isa.function_alignment().minimum.into());
    let block_of = |contents: &Contents| match contents {
        Contents::Variable { .. } => None,
        Contents::Function(..) if jit.near.is_some() => Some(1),
        _ => Some(0),
    };
    let mut ends = [0_usize; 2];
    for member in &mut *members {
        let alignment;
        (member.length, alignment) = match member.contents {
            Contents::Function(compiled, _) => (
                relocations::length_with_stubs(compiled.code.len(), member.slot.relocations()),
                compiled.alignment.max(least) as usize,
            ),
            Contents::Constant { bytes, alignment } => (bytes.size(), *alignment),
            &Contents::Variable { address, length } => {
                (member.address, member.length) = (address, length);
                continue;
            }
        };
        let end = &mut ends[block_of(member.contents).unwrap_or_default()];
        member.address = end.next_multiple_of(alignment);
        *end = member
            .address
            .checked_add(member.length.max(1))
            .filter(|end| *end < 1 << 56)
            .ok_or(std::io::ErrorKind::OutOfMemory)?;
    }
    let block = |bytes, arena| (bytes > 0).then(|| Block::new(bytes, arena)).transpose();
    let blocks = [block(ends[0], None)?, block(ends[1], jit.near.as_ref())?];
    for member in members {
        let block = block_of(member.contents).and_then(|number| blocks[number].as_ref());
        member.address += block.map_or(0, |block| block.start);
    }
    Ok(blocks)
}

/// Copies a member to its place, and fills in the addresses that it refers to.
fn write(slots: &Slots, member: &Member, members: &[Member], imports: &Imports) -> Result<()> {
    // SAFETY: `place` gave it these bytes, and no code that could use them is linked yet.
    let place = unsafe { memory::bytes(member.address, member.length) };
    match member.contents {
        Contents::Function(it, _) => place[..it.code.len()].copy_from_slice(&it.code),
        Contents::Constant { bytes: Init::Bytes { contents }, .. } => {
            place.copy_from_slice(contents)
        }
        Contents::Constant { .. } => place.fill(0),
        Contents::Variable { .. } => {}
    }
    let defined = |id: Id| match slots.all[&id].state {
        State::Linked(address, _) => address,
        _ => members[members.partition_point(|member| member.id < id)].address,
    };
    let mut patcher = relocations::Patcher::new(place);
    for relocation in member.slot.relocations() {
        let address = match (import(slots, relocation)?, &relocation.name) {
            (Some((name, _)), _) => imports[&name],
            (_, &ModuleRelocTarget::FunctionOffset(id, at)) => defined(Id::Func(id)) + at as usize,
            _ => target(relocation).map_or(0, defined),
        };
        let (name, ModuleReloc { kind, offset, .. }) = (&member.slot.name, relocation);
        patcher.apply(relocation, address).ok_or_else(|| {
            error!(
                Module,
                "the {kind:?} relocation at offset {offset} of `{name}` cannot hold its value"
            )
        })?;
    }
    Ok(())
}

/// Tells the unwinder, the code map, and any debugger or profiler of the new functions.
fn announce(
    jit: &Lazy,
    members: &[Member],
    needs: Vec<Arc<Group>>,
    blocks: [Option<Block>; 2],
) -> Result<Group> {
    static LINKS: AtomicU64 = AtomicU64::new(0);
    let link = LINKS.fetch_add(1, Ordering::Relaxed);
    let functions = members.iter().filter_map(|member| match member.contents {
        Contents::Function(compiled, lines) => Some((member, compiled, lines)),
        _ => None,
    });
    let frames = functions.clone().filter_map(|(member, compiled, _)| {
        Some((Address::Constant(member.address as u64), compiled.unwind.as_ref()?))
    });
    let section = EndianVec::new(NativeEndian::default());
    let frames = Registered::new(eh_frame(&*jit.isa, DW_EH_PE_absptr, frames, section)?.into_vec());
    let code = Vec::from_iter(functions.map(|(member, compiled, lines)| Code {
        name: member.slot.name.clone(),
        start: member.address,
        length: compiled.code.len(),
        traps: compiled.traps.clone(),
        lines: lines.clone(),
        frames: frames.0.clone(),
        link,
        xerbla: jit.xerbla.clone(),
    }));
    profiler::add(&code);
    let _record = Record::new(&code)?;
    Ok(Group {
        link,
        needs,
        _listing: Listing::new(code),
        _frames: frames,
        _record,
        _blocks: blocks,
    })
}
