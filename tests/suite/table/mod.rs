use crate::support::{Outcome, Suite};
fn smoke() -> Outcome {
    use fortlift::table::*;
    for (v, t) in [(22, include_str!("../../../runtime-sigs/22.sigs")), (19, include_str!("../../../runtime-sigs/19.sigs"))] {
        let r = Runtime::new(v)?;
        let t = Table::parse(t)?;
        println!("{} {}", t.entries().count(), r.entries().count());
        for e in t.entries() { assert_eq!(&r.entry(e.symbol())?, e); assert_eq!(&e.to_string().parse::<Entry>()?, e); }
        for n in ["SumReal", "sumreal8", "BeginExternalListOutput", "ShallowCopy", "Sum", "zzz", "MatmulReal10Real4"] { println!("{:?}", r.entry(n).map(|e| e.to_string())); }
    }
    Ok(())
}
pub fn register(s: &mut Suite) { tests!(s, []: smoke); }
