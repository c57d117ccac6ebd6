//! The instructions that kernels use, as volume 2 of Intel's manual lists them.
//!
//! A family of reals has the packed forms for 4 and 8 bytes, then the scalar ones. A family of
//! integers has one form for each of 1, 2, 4 and 8 bytes.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opcode {
    pub name: &'static str,
    pub scheme: Scheme,
    /// 0, 0x66, 0xf2 or 0xf3.
    pub prefix: u8,
    /// The last byte, after its escapes: none, `0f`, `0f38` or `0f3a`.
    pub code: u32,
    /// The W bit under VEX or REX, and under EVEX.
    pub w: [bool; 2],
    pub form: Form,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    Legacy,
    Vex,
    Evex,
    /// VEX where that can say it.
    Either,
}

/// Where the result is named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Reg,
    Rm,
    /// The `reg` field holds this number.
    Digit(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// Its two sources may change places.
    Commutes,
    /// It only reads memory. Under a mask, it clears the other lanes.
    Loads,
    Stores,
    /// It only sets the flags.
    Tests,
    ReadsFlags,
    /// Bit 2 of its immediate negates the result.
    Compares,
    /// Its mask is named in an immediate byte.
    Blends,
}

const fn opcode(scheme: Scheme, name: &'static str, prefix: u8, code: u32) -> Opcode {
    Opcode { name, scheme, prefix, code, w: [false; 2], form: Form::Reg, role: Role::Plain }
}

const fn word(name: &'static str, code: u32) -> Opcode {
    opcode(Scheme::Legacy, name, 0, code).w1()
}

const fn vex(name: &'static str, prefix: u8, code: u32) -> Opcode {
    opcode(Scheme::Vex, name, prefix, code)
}

const fn evex(name: &'static str, prefix: u8, code: u32) -> Opcode {
    opcode(Scheme::Evex, name, prefix, code)
}

const fn either(name: &'static str, prefix: u8, code: u32) -> Opcode {
    opcode(Scheme::Either, name, prefix, code)
}

const fn packed(name: &'static str, code: u32) -> Opcode {
    either(name, 0x66, code)
}

impl Opcode {
    const fn w1(self) -> Self {
        Self { w: [true; 2], ..self }
    }

    /// W is set under EVEX alone.
    const fn quad(self) -> Self {
        Self { w: [false, true], ..self }
    }

    const fn form(self, form: Form) -> Self {
        Self { form, ..self }
    }

    const fn role(self, role: Role) -> Self {
        Self { role, ..self }
    }
}

const fn all<const N: usize>(role: Role, mut family: [Opcode; N]) -> [Opcode; N] {
    let mut place = 0;
    while place < N {
        family[place].role = role;
        place += 1;
    }
    family
}

pub type Family = [Opcode; 4];

macro_rules! reals {
    ($stem:literal, $code:literal) => {
        [
            either(concat!($stem, "ps"), 0, $code),
            either(concat!($stem, "pd"), 0x66, $code).quad(),
            either(concat!($stem, "ss"), 0xf3, $code),
            either(concat!($stem, "sd"), 0xf2, $code).quad(),
        ]
    };
}

/// By whether the product is negated, then the addend.
macro_rules! fused {
    ($order:literal, $role:expr, $code:literal) => {
        [
            [fused!("vfmadd", $order, $role, $code), fused!("vfmsub", $order, $role, $code + 2)],
            [
                fused!("vfnmadd", $order, $role, $code + 4),
                fused!("vfnmsub", $order, $role, $code + 6),
            ],
        ]
    };
    ($stem:literal, $order:literal, $role:expr, $code:expr) => {
        all(
            $role,
            [
                packed(concat!($stem, $order, "ps"), $code),
                packed(concat!($stem, $order, "pd"), $code).w1(),
                packed(concat!($stem, $order, "ss"), $code + 1),
                packed(concat!($stem, $order, "sd"), $code + 1).w1(),
            ],
        )
    };
}

/// The form for 8 bytes is in `$last`'s scheme.
macro_rules! integers {
    ($scheme:ident, $last:ident, $stem:literal, $b:literal, $w:literal, $d:literal, $q:literal) => {
        [
            $scheme(concat!($stem, "b"), 0x66, $b),
            $scheme(concat!($stem, "w"), 0x66, $w),
            $scheme(concat!($stem, "d"), 0x66, $d),
            $last(concat!($stem, "q"), 0x66, $q).quad(),
        ]
    };
}

/// AVX-512 tells bytes from words, and 4 bytes from 8, by W.
macro_rules! by_w {
    ($stem:literal, $narrow:literal, $wide:literal) => {
        [
            evex(concat!($stem, "b"), 0x66, $narrow),
            evex(concat!($stem, "w"), 0x66, $narrow).w1(),
            evex(concat!($stem, "d"), 0x66, $wide),
            evex(concat!($stem, "q"), 0x66, $wide).w1(),
        ]
    };
}

/// Between 1 and 2, 1 and 4, 1 and 8, 2 and 4, 2 and 8, and 4 and 8 bytes.
macro_rules! resizes {
    ($make:expr, $code:literal, $($name:literal $step:literal),*) => {
        [$($make($name, $code + $step)),*]
    };
}

const fn narrowing(name: &'static str, code: u32) -> Opcode {
    evex(name, 0xf3, code).form(Rm)
}

use {Form::*, Role::*};

pub const MOV: Opcode = word("mov", 0x8b).role(Loads);
pub const MOV_TO: Opcode = word("mov", 0x89).role(Stores);
pub const MOV_NUMBER: Opcode = word("mov", 0xc7).form(Digit(0));
pub const LEA: Opcode = word("lea", 0x8d);
pub const SHL: Opcode = word("shl", 0xc1).form(Digit(4));
pub const SHR: Opcode = word("shr", 0xc1).form(Digit(5));
pub const TEST_NUMBER: Opcode = word("test", 0xf7).form(Digit(0)).role(Tests);
// These take a register or memory, and then a number.
pub const ADD: [Opcode; 2] = [word("add", 0x03).role(Commutes), word("add", 0x81).form(Digit(0))];
pub const SUB: [Opcode; 2] = [word("sub", 0x2b), word("sub", 0x81).form(Digit(5))];
pub const AND: [Opcode; 2] = [word("and", 0x23).role(Commutes), word("and", 0x81).form(Digit(4))];
pub const OR: [Opcode; 2] = [word("or", 0x0b).role(Commutes), word("or", 0x81).form(Digit(1))];
pub const XOR: [Opcode; 2] = [word("xor", 0x33).role(Commutes), word("xor", 0x81).form(Digit(6))];
pub const IMUL: [Opcode; 2] = [word("imul", 0x0faf).role(Commutes), word("imul", 0x69)];
pub const CMP: [Opcode; 2] = all(Tests, [word("cmp", 0x3b), word("cmp", 0x81).form(Digit(7))]);
pub const CMOVO: Opcode = word("cmovo", 0x0f40).role(ReadsFlags);
pub const CMOVB: Opcode = word("cmovb", 0x0f42).role(ReadsFlags);
pub const CMOVE: Opcode = word("cmove", 0x0f44).role(ReadsFlags);
pub const CMOVNE: Opcode = word("cmovne", 0x0f45).role(ReadsFlags);
pub const CMOVL: Opcode = word("cmovl", 0x0f4c).role(ReadsFlags);
pub const CMOVGE: Opcode = word("cmovge", 0x0f4d).role(ReadsFlags);

pub const VMOVAPS: Opcode = either("vmovaps", 0, 0x0f28);
pub const VMOVQ_FROM_WORD: Opcode = packed("vmovq", 0x0f6e).w1();
pub const VMOVQ_TO_WORD: Opcode = packed("vmovq", 0x0f7e).w1().form(Rm);
/// Of 1, 2, 4 and 8 bytes, and of a whole register.
pub const LOAD: [Opcode; 5] = all(
    Loads,
    [
        VPBROADCAST[0],
        VPBROADCAST[1],
        either("vmovss", 0xf3, 0x0f10),
        either("vmovsd", 0xf2, 0x0f10).quad(),
        either("vmovups", 0, 0x0f10),
    ],
);
pub const STORE: [Opcode; 5] = all(
    Stores,
    [
        packed("vpextrb", 0x0f3a14),
        packed("vpextrw", 0x0f3a15),
        either("vmovss", 0xf3, 0x0f11),
        either("vmovsd", 0xf2, 0x0f11).quad(),
        either("vmovups", 0, 0x0f11),
    ],
);
/// Of 4 and 8 bytes. It clears its mask.
pub const VPGATHER: [Opcode; 2] =
    [evex("vpgatherqd", 0x66, 0x0f3891), evex("vpgatherqq", 0x66, 0x0f3891).w1()];
pub const VMOVNTPS: Opcode = either("vmovntps", 0, 0x0f2b).role(Stores);
pub const VMOVDQU: Family = all(Loads, masked_moves(0x0f6f));
pub const VMOVDQU_TO: Family = all(Stores, masked_moves(0x0f7f));
pub const VMASKMOV: [Opcode; 2] =
    all(Loads, [vex("vmaskmovps", 0x66, 0x0f382c), vex("vmaskmovpd", 0x66, 0x0f382d)]);
pub const VMASKMOV_TO: [Opcode; 2] =
    all(Stores, [vex("vmaskmovps", 0x66, 0x0f382e), vex("vmaskmovpd", 0x66, 0x0f382f)]);

const fn masked_moves(code: u32) -> Family {
    [
        evex("vmovdqu8", 0xf2, code),
        evex("vmovdqu16", 0xf2, code).w1(),
        evex("vmovdqu32", 0xf3, code),
        evex("vmovdqu64", 0xf3, code).w1(),
    ]
}

pub const VADD: Family = all(Commutes, reals!("vadd", 0x0f58));
pub const VMUL: Family = all(Commutes, reals!("vmul", 0x0f59));
pub const VSUB: Family = reals!("vsub", 0x0f5c);
pub const VMIN: Family = reals!("vmin", 0x0f5d);
pub const VDIV: Family = reals!("vdiv", 0x0f5e);
pub const VMAX: Family = reals!("vmax", 0x0f5f);
pub const VSQRT: Family = reals!("vsqrt", 0x0f51);
/// Under EVEX the manual calls it `vrndscale`.
pub const VROUND: [Opcode; 2] = [packed("vroundps", 0x0f3a08), packed("vroundpd", 0x0f3a09).quad()];
pub const VCMP: Family = all(Compares, reals!("vcmp", 0x0fc2));
/// It replaces the addend, and the next a factor.
pub const VFMA: [[Family; 2]; 2] = fused!("231", Commutes, 0x0f38b8);
pub const VFMA_ON_FACTOR: [[Family; 2]; 2] = fused!("213", Plain, 0x0f38a8);
pub const VANDPS: Opcode = either("vandps", 0, 0x0f54).role(Commutes);
pub const VORPS: Opcode = either("vorps", 0, 0x0f56).role(Commutes);
pub const VXORPS: Opcode = either("vxorps", 0, 0x0f57).role(Commutes);

pub const VPADD: Family =
    all(Commutes, integers!(either, either, "vpadd", 0x0ffc, 0x0ffd, 0x0ffe, 0x0fd4));
pub const VPSUB: Family = integers!(either, either, "vpsub", 0x0ff8, 0x0ff9, 0x0ffa, 0x0ffb);
pub const VPABS: Family = integers!(either, evex, "vpabs", 0x0f381c, 0x0f381d, 0x0f381e, 0x0f381f);
pub const VPMAXS: Family =
    all(Commutes, integers!(either, evex, "vpmaxs", 0x0f383c, 0x0fee, 0x0f383d, 0x0f383d));
pub const VPMAXU: Family =
    all(Commutes, integers!(either, evex, "vpmaxu", 0x0fde, 0x0f383e, 0x0f383f, 0x0f383f));
pub const VPMINS: Family =
    all(Commutes, integers!(either, evex, "vpmins", 0x0f3838, 0x0fea, 0x0f3839, 0x0f3839));
pub const VPMINU: Family =
    all(Commutes, integers!(either, evex, "vpminu", 0x0fda, 0x0f383a, 0x0f383b, 0x0f383b));
pub const VPCMPEQ: Family =
    all(Commutes, integers!(vex, vex, "vpcmpeq", 0x0f74, 0x0f75, 0x0f76, 0x0f3829));
pub const VPCMPGT: Family = integers!(vex, vex, "vpcmpgt", 0x0f64, 0x0f65, 0x0f66, 0x0f3837);
pub const VPCMP: Family = all(Compares, by_w!("vpcmp", 0x0f3a3f, 0x0f3a1f));
pub const VPCMPU: Family = all(Compares, by_w!("vpcmpu", 0x0f3a3e, 0x0f3a1e));
pub const VPBLENDM: Family = by_w!("vpblendm", 0x0f3866, 0x0f3864);
pub const VBLENDV: Family = all(
    Blends,
    [
        vex("vpblendvb", 0x66, 0x0f3a4c),
        vex("vpblendvb", 0x66, 0x0f3a4c),
        vex("vblendvps", 0x66, 0x0f3a4a),
        vex("vblendvpd", 0x66, 0x0f3a4b),
    ],
);
/// There is none for bytes.
pub const VPMULL: [Opcode; 3] = all(
    Commutes,
    [packed("vpmullw", 0x0fd5), packed("vpmulld", 0x0f3840), evex("vpmullq", 0x66, 0x0f3840).w1()],
);
pub const VPMULUDQ: Opcode = packed("vpmuludq", 0x0ff4).quad().role(Commutes);
pub const VPSRLW: Opcode = packed("vpsrlw", 0x0f71).form(Digit(2));
pub const VPSLLW: Opcode = packed("vpsllw", 0x0f71).form(Digit(6));
// Of 4 and 8 bytes: by a number, and then by a vector.
pub const VPSRL: [Opcode; 2] =
    [packed("vpsrld", 0x0f72).form(Digit(2)), packed("vpsrlq", 0x0f73).quad().form(Digit(2))];
pub const VPSLL: [Opcode; 2] =
    [packed("vpslld", 0x0f72).form(Digit(6)), packed("vpsllq", 0x0f73).quad().form(Digit(6))];
pub const VPSRLV: [Opcode; 2] = [packed("vpsrlvd", 0x0f3845), packed("vpsrlvq", 0x0f3845).w1()];
pub const VPSLLV: [Opcode; 2] = [packed("vpsllvd", 0x0f3847), packed("vpsllvq", 0x0f3847).w1()];
pub const VPSRLDQ: Opcode = packed("vpsrldq", 0x0f73).form(Digit(3));
pub const VPMOVMSKB: Opcode = vex("vpmovmskb", 0x66, 0x0fd7);

pub const VPMOVSX: [Opcode; 6] = resizes!(packed, 0x0f3820, "vpmovsxbw" 0, "vpmovsxbd" 1,
    "vpmovsxbq" 2, "vpmovsxwd" 3, "vpmovsxwq" 4, "vpmovsxdq" 5);
pub const VPMOVZX: [Opcode; 6] = resizes!(packed, 0x0f3830, "vpmovzxbw" 0, "vpmovzxbd" 1,
    "vpmovzxbq" 2, "vpmovzxwd" 3, "vpmovzxwq" 4, "vpmovzxdq" 5);
pub const VPMOV: [Opcode; 6] = resizes!(narrowing, 0x0f3830, "vpmovwb" 0, "vpmovdb" 1,
    "vpmovqb" 2, "vpmovdw" 3, "vpmovqw" 4, "vpmovqd" 5);
/// To the other kind of real.
pub const VCVT: Family = [
    either("vcvtps2pd", 0, 0x0f5a),
    either("vcvtpd2ps", 0x66, 0x0f5a).quad(),
    either("vcvtss2sd", 0xf3, 0x0f5a),
    either("vcvtsd2ss", 0xf2, 0x0f5a).quad(),
];
// By the integer's size, 4 or 8, then the real's.
pub const VCVT_TO_REAL: [[Opcode; 2]; 2] = [
    [either("vcvtdq2ps", 0, 0x0f5b), either("vcvtdq2pd", 0xf3, 0x0fe6)],
    [evex("vcvtqq2ps", 0, 0x0f5b).w1(), evex("vcvtqq2pd", 0xf3, 0x0fe6).w1()],
];
pub const VCVT_TO_INTEGER: [[Opcode; 2]; 2] = [
    [either("vcvttps2dq", 0xf3, 0x0f5b), either("vcvttpd2dq", 0x66, 0x0fe6).quad()],
    [evex("vcvttps2qq", 0x66, 0x0f7a), evex("vcvttpd2qq", 0x66, 0x0f7a).w1()],
];
pub const VCVT_FROM_WORD: [Opcode; 2] =
    [either("vcvtsi2ss", 0xf3, 0x0f2a).w1(), either("vcvtsi2sd", 0xf2, 0x0f2a).w1()];
pub const VCVT_TO_WORD: [Opcode; 2] =
    [either("vcvttss2si", 0xf3, 0x0f2c).w1(), either("vcvttsd2si", 0xf2, 0x0f2c).w1()];

pub const VPBROADCAST: Family =
    integers!(either, either, "vpbroadcast", 0x0f3878, 0x0f3879, 0x0f3858, 0x0f3859);
pub const VPSHUFB: Opcode = packed("vpshufb", 0x0f3800);
pub const VPERMILPS: Opcode = packed("vpermilps", 0x0f3a04);
pub const VPERMPS: Opcode = packed("vpermps", 0x0f3816);
pub const VSHUFPS: Opcode = either("vshufps", 0, 0x0fc6);
pub const VUNPCKL: [Opcode; 2] =
    [either("vunpcklps", 0, 0x0f14), packed("vunpcklpd", 0x0f14).quad()];
pub const VUNPCKH: [Opcode; 2] =
    [either("vunpckhps", 0, 0x0f15), packed("vunpckhpd", 0x0f15).quad()];
/// Each puts 1, 2, 4, 8, 16 or 32 bytes after as many.
pub const JOIN: [Opcode; 6] = [
    packed("vpunpcklbw", 0x0f60),
    packed("vpunpcklwd", 0x0f61),
    packed("vinsertps", 0x0f3a21),
    either("vmovlhps", 0, 0x0f16),
    packed("vinsertf128", 0x0f3a18),
    evex("vinsertf64x4", 0x66, 0x0f3a1a).w1(),
];
pub const VEXTRACT: [Opcode; 2] = [
    packed("vextractf128", 0x0f3a19).form(Rm),
    evex("vextractf64x4", 0x66, 0x0f3a1b).w1().form(Rm),
];

pub const KANDQ: Opcode = vex("kandq", 0, 0x0f41).w1();
pub const KORQ: Opcode = vex("korq", 0, 0x0f45).w1();
pub const KXORQ: Opcode = vex("kxorq", 0, 0x0f47).w1();
pub const KNOTQ: Opcode = vex("knotq", 0, 0x0f44).w1();
pub const KMOVQ: Opcode = vex("kmovq", 0, 0x0f90).w1();
pub const KMOVQ_TO: Opcode = vex("kmovq", 0, 0x0f91).w1().role(Stores);
pub const KMOVB: Opcode = vex("kmovb", 0x66, 0x0f90);
pub const KMOVB_TO_WORD: Opcode = vex("kmovb", 0x66, 0x0f93);
/// Of 8, 16, 32 and 64 lanes.
pub const KORTEST: Family = all(
    Tests,
    [
        vex("kortestb", 0x66, 0x0f98),
        vex("kortestw", 0, 0x0f98),
        vex("kortestd", 0x66, 0x0f98).w1(),
        vex("kortestq", 0, 0x0f98).w1(),
    ],
);
pub const SFENCE: Opcode = opcode(Scheme::Legacy, "sfence", 0, 0x0fae).form(Digit(7)).role(Stores);
