module values
  use iso_c_binding
  use iso_fortran_env, only: wp => real64
  implicit none
  real(wp), parameter :: third = 1 / 3.0_wp, table(2, 0:2) = reshape([1, 2, 3, 4, 5, 6], [2, 3])
  real, parameter :: least = -tiny(1.0), infinite = transfer(int(z'7f800000'), 1.0)
  complex(wp), parameter :: unit = (0, -1)
  integer(8), parameter :: lowest = -huge(1_8) - 1
  logical, parameter :: truths(2) = [.true., .false.]
  character(*), parameter :: odd = 'a "b", c: (' // achar(10) // achar(92) // 'é'
  character(*, 4), parameter :: wide = char(955, 4) // 4_'x'
  character(2), parameter :: pairs(2) = ['ab', 'c ']
  type :: point
    real(wp) :: at(2)
    character(3) :: label
  end type
  type(point), parameter :: corners(2) = [point([0, 0], 'low'), point([1, 2], 'top')]
  integer :: calls = 0, width = 3, grid(0:1, -1:1) = 7, first, second
  integer, protected :: guarded = 5
  integer, private :: hidden = 1
  integer(c_int), bind(c, name='ValuesLabelled') :: labelled = 11
  real(wp) :: large(200000)
  real(wp), allocatable :: field(:, :)
  character(:), allocatable :: title
  type(point) :: origin = point([3, 4], 'org')
  common /both/ first, second
  interface norm
    module procedure norm, norm_of_matrix, norm_of_integer
  end interface
  interface operator(.twice.)
    module procedure norm_of_integer
  end interface
  private :: norm_of_matrix
contains
  integer function numbers_only(n, a, b, total)
    integer(1), intent(in) :: n
    integer, intent(in) :: a(n)
    integer :: b(:)
    integer, intent(out) :: total
    b = b + 1
    total = sum(a)
    numbers_only = n
  end function
  function relax(u, omega, steps) result(residual)
    real(wp), intent(inout) :: u(:)
    real(wp), intent(in) :: omega
    integer, intent(in) :: steps
    real(wp) :: residual
    calls = calls + 1
    u = u * omega + steps
    residual = sum(u)
  end function

  subroutine scalars(i, x, z, flag, count)
    integer(2), value :: i
    real, intent(inout) :: x
    complex(wp), intent(out) :: z
    logical :: flag
    integer(1), intent(in) :: count
    x = x + i; z = cmplx(count, -1, wp); flag = .not. flag
  end subroutine

  subroutine fill(m, n, a, lda)
    integer, intent(in) :: m, n, lda
    real(wp) :: a(lda, n)
    integer :: i, j
    calls = calls + 1
    forall (i = 1:m, j = 1:n) a(i, j) = a(i, j) + 10 * i + j
  end subroutine

  integer(8) function place(a)
    real(wp), intent(in), target :: a(:, :)
    place = loc(a(1, 1))
  end function

  function transposed(a) result(t)
    real(wp), intent(in) :: a(:, :)
    real(wp) :: t(size(a, 2), size(a, 1))
    t = transpose(a)
  end function

  function sized(n, x, counts, s) result(r)
    integer, intent(in) :: n, counts(0:2)
    real, intent(in) :: x(-1:max(1, n)**2 - 2)
    character(*), intent(in) :: s
    integer :: r(mod(size(x), 5), counts(1) + len_trim(s), width)
    r = 1
  end function

  subroutine negate(mask)
    logical, intent(inout) :: mask(:)
    mask = .not. mask
  end subroutine

  function greet(name, fixed, message, grown, u) result(r)
    character(*) :: name
    character(6), intent(in) :: fixed
    character(8), intent(out) :: message
    character(:), allocatable, intent(inout) :: grown
    character(*, 4), intent(in) :: u
    character(len(name) + len(u)) :: r
    r = name // repeat('!', len(u))
    name = 'changed'; message = fixed // '|'; grown = grown // grown
  end function

  function reversed(words) result(r)
    character(*), intent(in) :: words(:)
    character(len(words)) :: r(size(words))
    r = words(size(words):1:-1)
  end function

  integer(c_int) function c_length(text) bind(c, name='ValuesLength')
    character(kind=c_char), intent(in) :: text(*)
    c_length = 0
    do while (text(c_length + 1) /= c_null_char)
      c_length = c_length + 1
    end do
  end function

  type(c_ptr) function bump(address)
    type(c_ptr), value :: address
    integer, pointer :: it
    call c_f_pointer(address, it)
    it = it + 1; bump = address
  end function

  integer function options(a, b, c, d)
    integer, intent(in) :: a
    integer, intent(in), optional :: b, c(:)
    logical, intent(in), optional :: d
    options = a
    if (present(b)) options = options + 10 * b
    if (present(c)) options = options + 100 * sum(c)
    if (present(d)) options = merge(-options, options, d)
  end function

  subroutine append(list, item)
    integer, allocatable, intent(inout) :: list(:)
    integer, intent(in) :: item
    if (.not. allocated(list)) allocate(list(0))
    list = [list, item]
    if (item < 0) error stop 'negative'
  end subroutine

  subroutine view_grid(p)
    integer, pointer, intent(out) :: p(:)
    integer, target, save :: kept(5) = [1, 2, 3, 4, 5]
    p(3:) => kept(5:1:-2)
  end subroutine

  real(wp) function norm(y, x)
    real(wp), intent(in) :: x, y(:)
    norm = x * sum(abs(y))
  end function
  real(wp) function norm_of_matrix(y, x)
    real(wp), intent(in) :: x, y(:, :)
    norm_of_matrix = -x * maxval(y)
  end function
  elemental real(wp) function norm_of_integer(i)
    integer, intent(in) :: i
    norm_of_integer = 2 * abs(i)
  end function

  elemental subroutine split(x, by, whole, sign)
    real(wp), intent(in) :: x, by
    integer, intent(out) :: whole
    logical, intent(out), optional :: sign
    whole = int(x / by)
    if (present(sign)) sign = x < 0
  end subroutine
  elemental character(2) function initial(word)
    character(*), intent(in) :: word
    initial = word(1:1) // '.'
  end function

  real(wp) function survey()
    survey = sum(field) + lbound(field, 1) + len(title) + sum(grid) + grid(1, -1) + origin%at(2) + second
    survey = survey + labelled + large(200000)
  end function

  subroutine jot(path)
    character(*), intent(in) :: path
    integer :: unit
    open (newunit=unit, file=path)
    write (unit, '(a)') 'jotted'
  end subroutine

  integer function quotient(a, b)
    integer, intent(in) :: a, b
    if (a < 0) error stop 4
    quotient = a / b
  end function
end module

      integer function many(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t)
        implicit integer (a-z)
        many = a + b + c + d + e + f + g + h + i + j + k + l + m + n + o + p + q + r + s + 100 * t
        a = 0
        return
      entry few(t)
        few = -t
      end
