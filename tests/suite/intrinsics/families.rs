//! The statements that are compared with flang, for every type and kind.

use super::harness::Group;

pub type Family = fn() -> Vec<Group>;

pub const FAMILIES: [(&str, Family); 7] = [
    ("reductions", reductions),
    ("locations", locations),
    ("products", products),
    ("transformational", transformational),
    ("character", character),
    ("reduce", reduce),
    ("statements", statements),
];

const INTEGER: (&str, &[u8]) = ("integer", &[1, 2, 4, 8, 16]);
const UNSIGNED: (&str, &[u8]) = ("unsigned", &[1, 2, 4, 8, 16]);
const REAL: (&str, &[u8]) = ("real", &[4, 8, 10, 16]);
const COMPLEX: (&str, &[u8]) = ("complex", &[4, 8, 10, 16]);
const LOGICAL: (&str, &[u8]) = ("logical", &[1, 2, 4, 8]);
const CHARACTER: (&str, &[u8]) = ("character", &[1, 2, 4]);
const HALF: (&str, &[u8]) = ("real", &[2, 3]);
const DERIVED: (&str, &[u8]) = ("type", &[0]);

fn types(categories: &[(&str, &[u8])]) -> Vec<String> {
    let all =
        categories.iter().flat_map(|(name, kinds)| kinds.iter().map(move |kind| (name, kind)));
    all.map(|(name, kind)| format!("{name}({kind})")).collect()
}

/// A group for each type, which replaces `T`. The kinds that replace `L` and `K` take turns.
fn each(categories: &[(&str, &[u8])], declarations: &str, statements: &str) -> Vec<Group> {
    let group = |(turn, ty): (usize, &String)| {
        let fill = |text: &str| {
            let (logical, integer) = (LOGICAL.1[turn % 4], INTEGER.1[(turn + turn / 5) % 5]);
            text.replace('T', ty)
                .replace('L', &logical.to_string())
                .replace('K', &integer.to_string())
        };
        Group::new(&fill(declarations), &fill(statements))
    };
    types(categories).iter().enumerate().map(group).collect()
}

/// The statements for each name, which replaces `F`.
fn named(names: &str, statements: &str) -> String {
    names.split(' ').map(|name| statements.replace('F', name) + ";").collect()
}

const MASKED: &str = "T a(n,m); T v(n); T cube(n,m,k); T x; logical(L) keep(n,m); logical(4) flag;
    integer(K) d=1..2";

fn reductions() -> Vec<Group> {
    let forms = "F(a); F(a, mask=keep); F(cube, dim=2); F(a, dim=(d), mask=keep); F(v, dim=1);
        F(a, mask=flag); F(a, dim=1, mask=(flag))";
    // With DIM, flang's own programs abort.
    let unsigned = "F(a); F(a, mask=keep); F(v, dim=1);
        F(a, dim=(d), mask=keep) | uint(F(int(a, kind(a)), dim=(d), mask=keep), kind(a))";
    let logical = "F(a); F(a, dim=(d)); F(cube, dim=3); F(v, dim=1)";
    let counts = "count(a, kind=K); count(a, dim=(d), kind=K); count(a, kind=16)";
    let chains = "maxval(sum(a, dim=1)); sum(maxval(cube, dim=(d)), dim=1);
        sum(a, temporary=.true.) | sum(a); sum(v, mask=.false.); sum(matmul(transpose(a), a))";
    [
        each(&[INTEGER, REAL, COMPLEX], MASKED, &named("sum product", forms)),
        each(&[UNSIGNED], MASKED, &named("sum product iall iany iparity", unsigned)),
        each(&[INTEGER, UNSIGNED, REAL, CHARACTER], MASKED, &named("maxval minval", forms)),
        each(&[INTEGER], MASKED, &named("iall iany iparity", forms)),
        each(&[LOGICAL], MASKED, &(named("all any parity count", logical) + counts)),
        each(&[("real", &[4, 8, 10])], MASKED, &named("norm2", logical)),
        each(&[("integer", &[4])], MASKED, chains),
    ]
    .concat()
}

fn locations() -> Vec<Group> {
    let forms = "F); F, mask=keep, kind=K, back=.true.); F, back=(flag)); F, mask=flag);
        F, dim=2, back=flag); F, dim=(d), mask=keep, kind=K);
        F, dim=1, mask=flag, kind=K) | F, dim=1, mask=flag .and. (keep .or. .true.), kind=K)";
    let extreme = named("maxloc(a minloc(a", forms)
        + "maxloc(v, dim=1); minloc(cube); minloc(v, dim=1, temporary=.false.) | minloc(v, dim=1)";
    let found = named("findloc(a,x", forms) + "findloc(v, x, dim=1); findloc(cube, x)";
    let mixed = "T a(6,2); integer(1) i1; integer(8) i8; real(4) r4; real(8) r8; complex(4) z";
    let values = "findloc(a, (i1)); findloc(a, i8); findloc(a, (r4)); findloc(a, r8, dim=1);
        findloc(a, (z)); findloc(a, 1); findloc(a, 259); findloc(a, 1.0); findloc(a, -0.5d0)";
    [
        each(&[INTEGER, UNSIGNED, REAL, CHARACTER], MASKED, &extreme),
        each(&[INTEGER, UNSIGNED, REAL, COMPLEX, LOGICAL, CHARACTER], MASKED, &found),
        each(&[INTEGER, COMPLEX], mixed, values),
        // Flang 22 finds the INTEGER(8) 1 in `[1.5]`.
        each(&[REAL], mixed, &values.replace("(a, i8)", "(a, i8) | findloc(a, real(i8, kind(a)))")),
        each(&[REAL], "T x; integer(16) a(6,2)", "findloc(a, x); findloc(a, (x), back=.true.)"),
        each(&[LOGICAL], "T a(n,m); logical(2) b", "findloc(a, (b)); findloc(a, .false.)"),
        each(&[("character", &[1])], "T a(n,m); T s*j", "findloc(a, s); findloc(a, 'a')"),
    ]
    .concat()
}

/// `MATMUL` and `DOT_PRODUCT` for every pair of types.
fn products() -> Vec<Group> {
    let pairs = |left: &[_], right: &[_], statements: &dyn Fn(&str, &str) -> String| {
        let (left, right) = (types(left), types(right));
        let pairs = left.iter().flat_map(|x| right.iter().map(move |y| (x, y)));
        let group = |(x, y): (&String, &String)| {
            Group::new(&format!("{x} a(n,m); {y} b(m,k); {x} u(m); {y} v(m)"), &statements(x, y))
        };
        pairs.map(group).collect::<Vec<_>>()
    };
    let kind = |ty: &str| ty.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or(0);
    // The runtime has no entries for some pairs, so flang's own programs do not link.
    let numbers = |x: &str, y: &str| match (x.starts_with("integer"), y) {
        (true, "integer(16)") => "dot_product(u, v); matmul(a, b) | matmul(int(a, 16), b)".into(),
        _ if x == y => "dot_product(u, v); matmul(a, b); matmul(u, b); matmul(a, v)".into(),
        _ => "dot_product(u, v); matmul(a, b)".into(),
    };
    let unsigned = |x: &str, y: &str| {
        let forms = "matmul(a, b) | uint(matmul(int(a, K), int(b, K)), K);
            matmul(u, b) | uint(matmul(int(u, K), int(b, K)), K); dot_product(u, v)";
        forms.replace('K', &kind(x).max(kind(y)).to_string())
    };
    let unsigned_by_real =
        |_: &str, y: &str| format!("matmul(a, b) | matmul(real(int(a, 16), {}), b)", kind(y));
    let numeric = [INTEGER, REAL, COMPLEX];
    [
        pairs(&numeric, &numeric, &numbers),
        pairs(&[LOGICAL], &[LOGICAL], &numbers),
        pairs(&[UNSIGNED], &[UNSIGNED], &unsigned),
        pairs(&[("unsigned", &[1, 4])], &[("real", &[8])], &unsigned_by_real),
    ]
    .concat()
}

fn transformational() -> Vec<Group> {
    let operands = "T a(n,m); T v(n); T long(16); T x; T edge(m); logical(L) keep(n,m);
        integer(K) s=-6..6; integer(K) shifts(m)=-6..6; integer(4) d=1..2; integer(4) c=0..3;
        integer(1) bytes(k); logical(1) flag";
    let every_type =
        "transpose(a); reshape(a, [3, 2], pad=long); spread(v, (d), (c)); pack(a, keep);
        unpack(long, keep, x); cshift(a, shifts); eoshift(v, (s), boundary=x)";
    let every_form = "reshape(long, [(c), 2, 2]); reshape(long, [4, 3], order=[2, 1]);
        reshape(v, [2, 3, 2], pad=long, order=[3, 1, 2]); spread(x, 1, 3); spread(a, 3, -1);
        spread(a, 2, (s)); pack(a, flag); pack(a, .true.); pack(a, keep, vector=long);
        unpack(long, keep, a); cshift(v, (s)); cshift(v, s, dim=1); cshift(a, 1, dim=(d));
        cshift(a, s, dim=2); eoshift(a, shifts, boundary=edge); eoshift(a, (s), boundary=x, dim=(d));
        transpose(spread(pack(a, keep), 1, 2)); cshift(reshape(long, [4, 4]), -1)";
    let transfers = "transfer(a, bytes); transfer(long, (s)); transfer(long, s, size=1);
        transfer(long, bytes, size=(c)); transfer(transfer(long, bytes), long); transfer(long, 0)";
    let all = [INTEGER, UNSIGNED, HALF, REAL, COMPLEX, LOGICAL, CHARACTER, DERIVED];
    let some = [("integer", &[2][..]), ("complex", &[8]), ("character", &[2]), DERIVED];
    let defaults = "eoshift(v, (s)); eoshift(a, shifts); eoshift(a, -1, dim=2)";
    let literals = "eoshift(v, 1, boundary=7); spread(5, 1, (c)); unpack(long, keep, -1);
        spread((x), 1, 2); spread('ab', 1, 2); transfer('abcd', 0); transfer((x), 'abcd');
        transfer(x, 0, temporary=.false.) | transfer(x, 0); spread(.true., 1, 2); spread(0.1, 1, 2);
        spread(-0.1d0, 1, (c)); transfer(0.1, 0); transfer(x, .true.)";
    [
        each(&all, operands, every_type),
        each(&some, operands, every_form),
        each(&[INTEGER, REAL, COMPLEX, LOGICAL, CHARACTER], operands, defaults),
        each(
            &[("integer", &[1, 16]), ("real", &[8]), ("complex", &[4]), DERIVED],
            operands,
            transfers,
        ),
        each(&[("integer", &[4])], operands, literals),
    ]
    .concat()
}

fn character() -> Vec<Group> {
    let operands = "T s; T t*j; T long*9; T one*1; T a(n,m); T b(n,m)*j; logical(L) flag;
        logical(L) flags(n,m); integer(K) c=0..3";
    let single = "trim(s); trim(long); repeat(s, (c)); repeat(trim(t), 2); len_trim(s);
        len_trim(long, kind=K); len_trim(a); len_trim(a, kind=K); len_trim(adjustl(long));
        len_trim(s, temporary=.true.) | len_trim(s);";
    let searches = "F(s, t); F(long, one, back=.true., kind=K); F(long, t, back=(flag));
        F(long, one, kind=16); F(a, t); F(long, b, back=flag); F(a, b, back=flags, kind=K);
        F(long, one, back=flags); F(a, one, back=.true.)";
    let compare =
        |(x, y)| format!("compare({x}, {y}) | merge(-1_1, merge(1_1, 0_1, {x} > {y}), {x} < {y});");
    let comparisons = [("s", "t"), ("one", "s"), ("s", "s"), ("a", "t"), ("s", "b"), ("a", "b")];
    let statements = single.to_owned()
        + &named("adjustl adjustr", "F(s); F(long); F(a)")
        + &named("index scan verify", searches)
        + &comparisons.map(compare).concat();
    let literals = "trim('ab  '); repeat('xy', (c)); index(long, 'a'); scan('abba', t, back=.true.);
        verify(a, ' a'); adjustr('a ');"
        .to_owned() + &compare(("s", "'a'"));
    [each(&[CHARACTER], operands, &statements), each(&[("character", &[1])], operands, &literals)]
        .concat()
}

fn reduce() -> Vec<Group> {
    let operands = "T a(n,m)*3; T x*3; T full(3,2)*3; logical(L) keep(n,m); integer(K) d=1..2";
    let statements = "reduce(full, combine); reduce(full, combine, dim=2, ordered=.true.);
        reduce(a, combine, identity=x, mask=keep); reduce(a, combine, dim=1, mask=.false., identity=x);
        reduce(a, combine, dim=(d), mask=keep, identity=x)";
    // Flang cannot compile an IDENTITY that is a pointer to a derived type.
    let derived = "reduce(full, combine); reduce(full, combine, dim=2);
        reduce(a, combine, identity=x, mask=keep) | reduce(a, combine, identity=(x), mask=keep)";
    // Its programs give NaN for COMPLEX(10), whose operation returns otherwise than the runtime expects.
    let by_parts = "reduce(full, combine) | \
        cmplx(reduce(real(full), combine), reduce(aimag(full), combine), 10)";
    // They abort on a logical array, so they reduce zeros and ones.
    let logical =
        "reduce(full, combine) | logical(reduce(merge(1, 0, full), combine) > 0, kind(a));
        reduce(a, combine, dim=2, mask=keep, identity=.true.) | \
        logical(reduce(merge(1, 0, a), combine, dim=2, mask=keep, identity=1) > 0, kind(a))";
    [
        each(&[INTEGER, UNSIGNED, REAL, ("complex", &[4, 8, 16]), CHARACTER], operands, statements),
        each(&[("complex", &[10])], operands, by_parts),
        each(&[LOGICAL], operands, logical),
        each(&[DERIVED], operands, derived),
    ]
    .concat()
}

/// `READ`, `WRITE` and `RANDOM_NUMBER`.
fn statements() -> Vec<Group> {
    let operands = "T a(n,m); T x; T copy(n,m); character(1) line*2000; character(1) message*90;
        integer(4) status";
    let listed = "write(line, *) a, 'and', x, 7, .true., .false., 0.1, 0.1d0;
        trim(line); write(line, *) a;
        read(line, *, iostat=status) copy; status; copy; write(line, '(*(g0, 1x))') x, a; trim(line);
        write(line, *) '? ?'; read(line, *, iostat=status, iomsg=message) x, copy; status; message; copy";
    let operands_for_units =
        "integer(4) i(n); real(8) r; character(1) s*5; character(1) lines(3)*30;
        character(1) message*90; integer(4) status; integer(K) unit=71; integer(8) wide=5000000000;
        character(4) four*40; character(1) form(2)*4; character(1) text*j";
    let internal = "write(lines, '(a, /, *(i3))', iostat=status) s, i; status; lines;
        write(lines, '(f8.2)', iostat=status) (r), r, (r); lines; read(lines, '(f8.2)') r; r;
        write(s, '(i9)', iostat=status, iomsg=message) 1; status; message;
        write(lines, '(q7', iostat=status, iomsg=message) 1 | \
        write(lines, trim('(q7') // text(:0), iostat=status, iomsg=message) 1; status;
        write(s, '(a)') '12 34'; read('12 34', *) status | read(s, *) status; status;
        write(s, *); read(s, *, iostat=status) r; status;
        write(message, '(a)') 'xyz42'; read(message, '(a3, i2)') s, status; s; status;
        write(four, *) 12, 'ab'; four; read(four, *) status; status;
        write(form, '(a)') '(i3,', 'i4)'; write(lines, form) 1, 2; lines;
        write(lines, '(a)') text, trim(s); lines";
    let external = "open(71, status='scratch'); write(71, *) i, (r); write((unit), '(a)', advance='no') 'ab';
        write(unit, '(i3)') 42; rewind(71); read(71, *) i, r; i; r;
        read(unit, '(a1)', advance='no') s; s; read(71, '(a)', advance='no', iostat=status) s; status; s;
        read((unit), *, iostat=status, iomsg=message) r; status; message; close(71);
        write((wide), *, iostat=status, iomsg=message) 1; status; message;
        write(-5, *, iostat=status) 1; status";
    let random =
        "call random_init(.true., .true.); call random_number(a); a; call random_number(x); x";
    [
        each(&[INTEGER, UNSIGNED, REAL, COMPLEX, LOGICAL, ("character", &[1])], operands, listed),
        each(&[("integer", &[4])], operands_for_units, internal),
        each(&[INTEGER], operands_for_units, external),
        each(&[("real", &[4, 8, 10]), UNSIGNED], "T a(n,m); T x", random),
    ]
    .concat()
}
