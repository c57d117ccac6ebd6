! Each form of dummy argument and of result that both compilers have. `x` checks what it receives;
! `drive_x` calls a procedure like `x`, and checks what comes back.
module forms
  use iso_c_binding
  implicit none
  integer :: checks = 0, first_fault = 0
  real(8), target :: store(-2:7) = [-2, -1, 0, 1, 2, 3, 4, 5, 6, 7]
  integer, target :: answer = 42
  character(3), target :: abc = 'abc'
  type :: pair
    integer :: i
    real(8) :: x
  end type
  type :: wide
    real(8) :: x(5)
  end type
  type, bind(c) :: c_pair
    integer(c_int) :: i
    real(c_double) :: x
  end type
  abstract interface
    real(8) function unary(x)
      real(8), intent(in) :: x
    end function
    character(5) function greeting()
    end function
  end interface
contains
  subroutine check(holds)
    logical, intent(in) :: holds
    checks = checks + 1
    if (.not. holds .and. first_fault == 0) first_fault = checks
  end subroutine

  subroutine tally(counts) bind(c)
    integer(c_int), intent(out) :: counts(2)
    counts = [checks, first_fault]
    checks = 0
    first_fault = 0
  end subroutine

  subroutine by_reference(i, x, z, l, t)
    integer(2), intent(in) :: i
    real(4), intent(inout) :: x
    complex(8), intent(out) :: z
    logical :: l
    type(pair) :: t
    call check(i == -3 .and. x == 1.5 .and. l .and. t%i == 4 .and. t%x == 2.5)
    x = 3; z = (1, -2); l = .false.; t%x = 9
  end subroutine
  subroutine drive_by_reference(p)
    procedure(by_reference) :: p
    real(4) :: x
    complex(8) :: z
    logical :: l
    type(pair) :: t
    x = 1.5; l = .true.; t = pair(4, 2.5)
    call p(-3_2, x, z, l, t)
    call check(x == 3 .and. z == (1, -2) .and. .not. l .and. t%x == 9)
  end subroutine

  subroutine numbers_by_value(b, h, x, e, w, z, l, address)
    integer(1), value :: b
    integer(16), value :: h
    real(4), value :: x
    real(10), value :: e
    complex(4), value :: w
    complex(8), value :: z
    logical(1), value :: l
    type(c_ptr), value :: address
    integer, pointer :: target
    call c_f_pointer(address, target)
    call check(b == -5 .and. h == 2_16**100 + 1 .and. x == 0.25 .and. e == 1 / 3.0_10)
    call check(w == (1, 2) .and. z == (3, -4) .and. l .and. target == 42)
  end subroutine
  subroutine drive_numbers_by_value(p)
    procedure(numbers_by_value) :: p
    call p(-5_1, 2_16**100 + 1, 0.25, 1 / 3.0_10, (1., 2.), (3d0, -4d0), .true._1, c_loc(answer))
  end subroutine

  ! The last complex number finds one register left, where Flang and C differ.
  real(8) function spilled(a, b, c, x, d, y)
    complex(8), value :: a, b, c, d
    real(8), value :: x, y
    call check(a == (1, 2) .and. b == (3, 4) .and. c == (5, 6) .and. x == 7 .and. d == (8, 9))
    spilled = y
  end function
  subroutine drive_spilled(p)
    procedure(spilled) :: p
    call check(p((1d0, 2d0), (3d0, 4d0), (5d0, 6d0), 7d0, (8d0, 9d0), 10d0) == 10)
  end subroutine

  subroutine copies_by_value(c, t, word, w)
    character, value :: c
    type(pair), value :: t
    character(4), value :: word
    type(wide), value :: w
    call check(c == 'q' .and. t%i == 4 .and. t%x == 2.5 .and. word == 'four' .and. sum(w%x) == 15)
    c = 'z'; t%i = 0; word = 'gone'; w%x = 0
  end subroutine
  subroutine drive_copies_by_value(p)
    procedure(copies_by_value) :: p
    character :: c
    character(4) :: word
    type(pair) :: t
    type(wide) :: w
    c = 'q'; word = 'four'; t = pair(4, 2.5); w%x = [1, 2, 3, 4, 5]
    call p(c, t, word, w)
    call check(c == 'q' .and. word == 'four' .and. t%i == 4 .and. sum(w%x) == 15)
  end subroutine

  integer function optionals(v, z, i, s, a, b, q, text)
    integer, value, optional :: v
    complex(8), value, optional :: z
    integer, optional :: i, b(2)
    character(*), optional :: s
    real(8), optional :: a(:)
    real(8), pointer, optional :: q(:)
    character(:), allocatable, optional :: text
    optionals = count([present(v), present(z), present(i), present(s), present(a), present(b)])
    optionals = optionals + count([present(q), present(text)])
    if (present(v)) call check(v == 1)
    if (present(z)) call check(z == (5, 6))
    if (present(i)) call check(i == 2)
    if (present(s)) call check(s == 'three' .and. len(s) == 5)
    if (present(a)) call check(all(a == [7, 4, 1, -2]))
    if (present(b)) call check(all(b == [8, 9]))
    if (present(q)) call check(.not. associated(q))
    if (present(text)) text = 'set'
  end function
  subroutine drive_optionals(p)
    procedure(optionals) :: p
    real(8), pointer :: q(:)
    character(:), allocatable :: text
    q => null()
    call check(p() == 0)
    call check(p(z=(5d0, 6d0), s='three') == 2)
    call check(p(1, (5d0, 6d0), 2, 'three', store(7:-2:-3), [8, 9], q, text) == 8)
    call check(text == 'set' .and. len(text) == 3)
  end subroutine

  subroutine strings(a, n, b, empty, list, table, u)
    character(*), intent(in) :: a, empty, list(*)
    integer, intent(in) :: n
    character(n), intent(out) :: b
    character(*) :: table(:)
    character(*, 4), intent(in) :: u
    call check(a == 'hello' .and. len(a) == 5 .and. len(empty) == 0 .and. len(list) == 2)
    call check(list(3) == 'ef' .and. len(table) == 3 .and. all(table == ['one', 'six']))
    call check(len(u) == 2 .and. u == 4_'uv')
    b = a; table(2) = 'ten'
  end subroutine
  subroutine drive_strings(p)
    procedure(strings) :: p
    character(6) :: b
    character(3) :: table(3)
    b = '------'; table = ['one', 'two', 'six']
    call p('hello', 4, b, '', ['ab', 'cd', 'ef'], table(::2), 4_'uv')
    call check(b == 'hell--' .and. all(table == ['one', 'two', 'ten']))
  end subroutine

  subroutine sequences(m, n, a, b)
    integer, intent(in) :: m, n
    integer :: a(m, n), b(m, *)
    call check(a(2, 3) == 6 .and. b(1, 2) == 13)
    a = -a; b(2, 2) = 0
  end subroutine
  subroutine drive_sequences(p)
    procedure(sequences) :: p
    integer :: a(6), b(4)
    a = [1, 2, 3, 4, 5, 6]; b = [11, 12, 13, 14]
    call p(2, 3, a, b)
    call check(sum(a) == -21 .and. all(b == [11, 12, 13, 0]))
  end subroutine

  subroutine assumed_shape(a, packed, nothing, pairs, l, z)
    integer :: a(:, :)
    real(8), contiguous :: packed(:)
    real(4) :: nothing(:, :)
    type(pair) :: pairs(:)
    logical(1) :: l(:)
    complex(4) :: z(:)
    call check(all(shape(a) == [2, 3]) .and. all(a(:, 1) == [4, 2]) .and. a(2, 3) == 10)
    call check(all(packed == [-2, 1, 4, 7]) .and. size(nothing) == 0 .and. size(nothing, 1) == 2)
    call check(all(pairs%i == [3, 1]) .and. count(l) == 1 .and. z(2) == (3, 4))
    a(1, 2) = 0; pairs(1)%x = 8
  end subroutine
  subroutine drive_assumed_shape(p)
    procedure(assumed_shape) :: p
    integer :: a(0:3, -1:1), i
    real(4), allocatable :: nothing(:, :)
    type(pair) :: pairs(3)
    logical(1) :: l(2)
    complex(4) :: z(2)
    a = reshape([(i, i = 1, 12)], [4, 3]); pairs = [(pair(i, 0), i = 1, 3)]
    l = [.true., .false.]; z = [(1, 2), (3, 4)]
    allocate(nothing(2, 5:3))
    call p(a(3:0:-2, :), store(::3), nothing, pairs(3:1:-2), l, z)
    call check(a(3, 0) == 0 .and. sum(a) == 70 .and. pairs(3)%x == 8)
  end subroutine

  ! gfortran 12 or later
  integer function assumed_rank(a, packed)
    real(8) :: a(..)
    real(8), contiguous, optional :: packed(..)
    assumed_rank = 100 * rank(a) + size(a)
    call check(all(lbound(a) == 1))
    select rank (a)
    rank (0)
      call check(a == 3)
    rank (1)
      call check(all(a == [7, 4, 1, -2]))
    rank (3)
      call check(a(2, 1, 2) == 5)
      a(1, 1, 2) = 6
    end select
    if (.not. present(packed)) return
    select rank (packed)
    rank (1)
      call check(all(packed == [-2, 3]))
    end select
  end function
  subroutine drive_assumed_rank(p)
    procedure(assumed_rank) :: p
    real(8) :: cube(0:1, 3, 4)
    cube = 5
    call check(p(store(3)) == 1)
    call check(p(store(7:-2:-3), store(::5)) == 104)
    call check(p(cube(:, :, ::2)) == 312 .and. cube(0, 1, 3) == 6)
  end subroutine

  integer function assumed_size_rank(a)
    integer :: a(..)
    assumed_size_rank = size(a, rank(a))
    if (rank(a) > 1) assumed_size_rank = assumed_size_rank + 10 * size(a, 1)
  end function
  subroutine drive_assumed_size_rank(p)
    procedure(assumed_size_rank) :: p
    integer :: a(6)
    call through(a, a, a, a, a, a)
  contains
    subroutine through(a, b, c, d, e, g)
      integer :: a(2, *), b(0:*), c(-3:*), d(7:*), e(0:1, 3, -1:*), g(-3:-1)
      call check(all([p(a), p(b), p(c), p(d), p(e), p(g), p(b(0:-1))] == [19, -1, -1, -1, 19, 3, 0]))
    end subroutine
  end subroutine

  subroutine assumed_type(first, all_of)
    type(*), target :: first(*), all_of(..)
    integer(8), pointer :: seen
    call c_f_pointer(c_loc(first), seen)
    call check(seen == 77 .and. rank(all_of) == 1 .and. size(all_of) == 3)
    call c_f_pointer(c_loc(all_of), seen)
    call check(seen == 77)
  end subroutine
  subroutine drive_assumed_type(p)
    procedure(assumed_type) :: p
    integer(8) :: a(3)
    a = [77, 78, 79]
    call p(a, a)
  end subroutine

  ! gfortran 12 is not needed from here on
  subroutine pointers(a, i, s, cleared, seen)
    real(8), pointer :: a(:), cleared(:, :)
    integer, pointer :: i
    character(:), pointer :: s
    real(8), pointer, intent(in) :: seen(:)
    call check(lbound(a, 1) == 5 .and. all(a == [-2, 0, 2, 4, 6]) .and. a(6) == 0)
    call check(.not. associated(i) .and. s == 'ab' .and. len(s) == 2 .and. cleared(1, 4) == 1)
    call check(lbound(seen, 1) == -2 .and. seen(7) == 7)
    a(-1:) => store(7:1:-3); i => answer; s => abc; cleared => null()
  end subroutine
  subroutine drive_pointers(p)
    procedure(pointers) :: p
    real(8), pointer :: a(:), cleared(:, :), seen(:)
    integer, pointer :: i
    character(:), pointer :: s
    a(5:) => store(::2); i => null(); s => abc(1:2); cleared(0:1, 3:4) => store; seen => store
    call p(a, i, s, cleared, seen)
    call check(lbound(a, 1) == -1 .and. all(a == [7, 4, 1]) .and. a(0) == 4)
    call check(i == 42 .and. s == 'abc' .and. .not. associated(cleared))
  end subroutine

  subroutine allocatables(grown, fresh, dropped, x, names, t)
    integer, allocatable :: grown(:), dropped(:)
    real(8), allocatable, intent(out) :: fresh(:, :)
    real(4), allocatable :: x
    character(:), allocatable :: names(:)
    type(pair), allocatable :: t
    call check(lbound(grown, 1) == 3 .and. grown(4) == 2 .and. .not. allocated(fresh))
    call check(len(names) == 2 .and. names(2) == 'cd' .and. .not. allocated(x) .and. t%i == 1)
    grown = [grown, 3]; x = 2.5; names = ['three', 'seven', 'eight']; t%i = 2
    allocate(fresh(0:1, -1:1), source=1d0)
    fresh(1, 0) = 5
    deallocate(dropped)
  end subroutine
  subroutine drive_allocatables(p)
    procedure(allocatables) :: p
    integer, allocatable :: grown(:), dropped(:)
    real(8), allocatable :: fresh(:, :)
    real(4), allocatable :: x
    character(:), allocatable :: names(:)
    type(pair), allocatable :: t
    allocate(grown(3:4), dropped(9), fresh(7, 7))
    grown = [1, 2]; names = ['ab', 'cd']; t = pair(1, 0)
    call p(grown, fresh, dropped, x, names, t)
    call check(all(grown == [1, 2, 3]) .and. .not. allocated(dropped) .and. x == 2.5 .and. t%i == 2)
    call check(all(lbound(fresh) == [0, -1]) .and. fresh(1, 0) == 5 .and. sum(fresh) == 10)
    call check(len(names) == 5 .and. size(names) == 3 .and. names(3) == 'eight')
  end subroutine

  real(8) function double(x)
    real(8), intent(in) :: x
    double = 2 * x
  end function
  real(8) function halve(x)
    real(8), intent(in) :: x
    halve = x / 2
  end function
  character(5) function hello()
    hello = 'hello'
  end function
  subroutine procedures(f, g, s, chosen, missing)
    procedure(unary) :: f
    procedure(greeting) :: g
    character(*), intent(in) :: s
    procedure(unary), pointer :: chosen
    procedure(unary), optional :: missing
    call check(f(3d0) == 6 .and. g() == 'hello' .and. len(s) == 2 .and. .not. present(missing))
    call check(chosen(4d0) == 8)
    chosen => halve
  end subroutine
  subroutine drive_procedures(p)
    procedure(procedures) :: p
    procedure(unary), pointer :: chosen
    chosen => double
    call p(double, hello, 'hi', chosen)
    call check(chosen(4d0) == 2)
  end subroutine

  function c_values(i, c, t, text, l) bind(c)
    integer(c_short), value :: i
    character(kind=c_char), value :: c
    type(c_pair), value :: t
    character(kind=c_char) :: text(*)
    logical(c_bool), value :: l
    type(c_pair) :: c_values
    call check(i == -2 .and. c == 'k' .and. t%i == 1 .and. text(2) == 'b' .and. logical(l))
    c_values = c_pair(5, 2 * t%x)
  end function
  subroutine drive_c_values(p)
    procedure(c_values) :: p
    type(c_pair) :: t
    t = p(-2_c_short, 'k', c_pair(1, 1.25), ['a', 'b'], .true._c_bool)
    call check(t%i == 5 .and. t%x == 2.5)
  end subroutine

  ! gfortran 12 or later
  subroutine c_descriptors(a, s, any, q, fresh, missing) bind(c)
    integer(c_int) :: a(:, :)
    character(*, c_char), intent(in) :: s
    real(c_double) :: any(..)
    real(c_double), pointer :: q(:)
    integer(c_int), allocatable, intent(out) :: fresh(:)
    real(c_float), optional :: missing(:)
    call check(all(shape(a) == [2, 2]) .and. a(2, 2) == 6 .and. s == 'text' .and. len(s) == 4)
    call check(rank(any) == 1 .and. size(any) == 5 .and. lbound(q, 1) == 5 .and. q(6) == 0)
    call check(.not. allocated(fresh) .and. .not. present(missing))
    a(1, 2) = 0; q(2:) => store(7:1:-3)
    allocate(fresh(4:5), source=3)
  end subroutine
  subroutine drive_c_descriptors(p)
    procedure(c_descriptors) :: p
    integer(c_int) :: a(3, 2)
    real(c_double), pointer :: q(:)
    integer(c_int), allocatable :: fresh(:)
    a = reshape([1, 2, 3, 4, 5, 6], [3, 2]); q(5:) => store(::2)
    allocate(fresh(9))
    call p(a(::2, :), 'text', store(::2), q, fresh)
    call check(a(1, 2) == 0 .and. lbound(q, 1) == 2 .and. q(3) == 4)
    call check(lbound(fresh, 1) == 4 .and. sum(fresh) == 6)
  end subroutine

  integer(c_int) function c_assumed_size_rank(a) bind(c)
    integer(c_int) :: a(..)
    c_assumed_size_rank = assumed_size_rank(a)
  end function
  subroutine drive_c_assumed_size_rank(p)
    procedure(c_assumed_size_rank) :: p
    integer(c_int) :: a(6)
    call through(a, a, a, a, a, a)
  contains
    subroutine through(a, b, c, d, e, g)
      integer(c_int) :: a(2, *), b(0:*), c(-3:*), d(7:*), e(0:1, 3, -1:*), g(-3:-1)
      call check(all([p(a), p(b), p(c), p(d), p(e), p(g), p(b(0:-1))] == [19, -1, -1, -1, 19, 3, 0]))
    end subroutine
  end subroutine

  ! gfortran 12 is not needed from here on
  function c_character() bind(c)
    character(kind=c_char) :: c_character
    c_character = 'c'
  end function
  subroutine drive_c_character(p)
    procedure(c_character) :: p
    call check(p() == 'c')
  end subroutine

  logical function logical_result(i)
    integer, intent(in) :: i
    logical_result = i > 0
  end function
  subroutine drive_logical_result(p)
    procedure(logical_result) :: p
    call check(p(1))
    call check(.not. p(-1))
  end subroutine

  complex(4) function complex4_result()
    complex4_result = (1.5, -2)
  end function
  subroutine drive_complex4_result(p)
    procedure(complex4_result) :: p
    call check(p() == (1.5, -2))
  end subroutine

  complex(8) function complex8_result()
    complex8_result = (1.5, -2)
  end function
  subroutine drive_complex8_result(p)
    procedure(complex8_result) :: p
    call check(p() == (1.5, -2))
  end subroutine

  real(10) function real10_result()
    real10_result = 1 / 3.0_10
  end function
  subroutine drive_real10_result(p)
    procedure(real10_result) :: p
    call check(p() == 1 / 3.0_10)
  end subroutine

  function text_result(s, n) result(r)
    character(*), intent(in) :: s
    integer, intent(in) :: n
    character(len(s) * n + 1) :: r
    r = repeat(s, n) // '!'
  end function
  subroutine drive_text_result(p)
    procedure(text_result) :: p
    call check(p('ab', 3) // '.' == 'ababab!.')
  end subroutine

  function array_result(x, n) result(r)
    real(8), intent(in) :: x(:)
    integer, value :: n
    real(8) :: r(size(x), n / 2)
    r = spread(x, 2, n / 2)
    r(2, 2) = 9
  end function
  subroutine drive_array_result(p)
    procedure(array_result) :: p
    real(8) :: r(4, 2)
    r = 0
    r(::2, :) = p(store(1:2), 5)
    call check(all(r(:, 1) == [1, 0, 2, 0]) .and. all(r(:, 2) == [1, 0, 9, 0]))
  end subroutine

  function words_result(s) result(r)
    character(*), intent(in) :: s
    character(len(s)) :: r(2)
    r(1) = s; r(2) = 'x'
  end function
  subroutine drive_words_result(p)
    procedure(words_result) :: p
    character(3) :: r(2)
    r = p('abc')
    call check(all(r == ['abc', 'x  ']))
  end subroutine

  type(pair) function small_result(i)
    integer, intent(in) :: i
    small_result = pair(i, 0.5)
  end function
  subroutine drive_small_result(p)
    procedure(small_result) :: p
    type(pair) :: t
    t = p(3)
    call check(t%i == 3 .and. t%x == 0.5)
  end subroutine

  type(wide) function large_result(i)
    integer, intent(in) :: i
    large_result%x = i * [1, 2, 3, 4, 5]
  end function
  subroutine drive_large_result(p)
    procedure(large_result) :: p
    type(wide) :: w
    w = p(2)
    call check(all(w%x == [2, 4, 6, 8, 10]))
  end subroutine

  function allocatable_result(n) result(r)
    integer, intent(in) :: n
    integer, allocatable :: r(:, :)
    allocate(r(0:1, n), source=n)
  end function
  subroutine drive_allocatable_result(p)
    procedure(allocatable_result) :: p
    integer, allocatable :: r(:, :)
    r = p(3)
    call check(all(shape(r) == [2, 3]) .and. sum(r) == 18)
    call check(size(p(0)) == 0)
  end subroutine

  function allocatable_scalar() result(r)
    real(8), allocatable :: r
    r = 2.5
  end function
  subroutine drive_allocatable_scalar(p)
    procedure(allocatable_scalar) :: p
    call check(p() == 2.5)
  end subroutine

  function deferred_result(s) result(r)
    character(*), intent(in) :: s
    character(:), allocatable :: r
    r = s // s
  end function
  subroutine drive_deferred_result(p)
    procedure(deferred_result) :: p
    call check(p('abc') // '.' == 'abcabc.')
  end subroutine

  function pointer_result() result(r)
    real(8), pointer :: r(:)
    r(3:) => store(7:1:-3)
  end function
  subroutine drive_pointer_result(p)
    procedure(pointer_result) :: p
    real(8), pointer :: r(:)
    r => p()
    call check(lbound(r, 1) == 3 .and. all(r == [7, 4, 1]))
  end subroutine

  function pointer_scalar() result(r)
    integer, pointer :: r
    r => answer
  end function
  subroutine drive_pointer_scalar(p)
    procedure(pointer_scalar) :: p
    integer, pointer :: r
    r => p()
    call check(r == 42)
  end subroutine

  ! The rest serve tests that build their own arguments.
  integer(8) function locate(a)
    real(8), target :: a(:)
    locate = loc(a(1))
    a = a + 100
  end function

  real(8) function sum_through(a)
    real(8), pointer, intent(in) :: a(:)
    sum_through = sum(a) + 1000 * lbound(a, 1)
  end function

  integer function second_of(a)
    type(pair), intent(in) :: a(2)
    second_of = a(2)%i
  end function

  ! Passes a pointer whose stride is one and a half elements.
  real(8) function lend(p)
    interface
      real(8) function p(z)
        complex(8), pointer :: z(:)
      end function
    end interface
    type :: tagged
      real(8) :: tag
      complex(8) :: z
    end type
    type(tagged), target :: items(3)
    complex(8), pointer :: z(:)
    items = [tagged(0, (1, 0)), tagged(0, (20, 0)), tagged(0, (300, 0))]
    z => items%z
    lend = p(z)
    lend = lend + real(z(3))
  end function

  real(8) function integrate(f)
    procedure(unary) :: f
    integrate = f(1d0) + f(2d0)
  end function
end module

subroutine scale_all(n, x, factor, label)
  integer, intent(in) :: n
  real(8) :: x(n)
  real(8), intent(in) :: factor
  character(*), intent(in) :: label
  x = x * factor + len(label)
end subroutine
