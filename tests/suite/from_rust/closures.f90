module callers
  implicit none
  type :: state
    real(8), allocatable :: x(:)
  end type
  abstract interface
    real(8) function unary(x)
      real(8), intent(in) :: x
    end function
    subroutine residuals(m, n, x, f, flag)
      integer, intent(in) :: m, n
      real(8), intent(in) :: x(n)
      real(8), intent(out) :: f(m**2)
      integer, intent(inout) :: flag
    end subroutine
    function visit(a, row, mask, label, scale, s) result(r)
      import
      real(8), intent(inout) :: a(:, :), row(:)
      logical, intent(inout) :: mask(:)
      character(*), intent(in) :: label
      real(8), intent(in), optional :: scale
      type(state), intent(inout) :: s
      real(8) :: r(size(row))
    end function
  end interface
  procedure(unary), pointer :: kept => null()
contains
  recursive real(8) function ends(f, a, b)
    procedure(unary) :: f
    real(8), intent(in) :: a, b
    ends = f(a)
    ends = ends + f(b)
  end function
  real(8) function evaluate(f, flag)
    procedure(residuals) :: f
    integer, intent(out) :: flag
    real(8) :: values(4)
    flag = 1
    call f(2, 3, [1d0, 2d0, 3d0], values, flag)
    evaluate = sum(values)
  end function
  real(8) function tour(f)
    procedure(visit) :: f
    real(8) :: a(2, 3), b(2, 2), r(2)
    logical :: mask(2)
    type(state) :: s
    a = reshape([1, 2, 3, 4, 5, 6], [2, 3]); b = 1; mask = .false.; s%x = [1]
    r = f(a(:, 3:1:-2), b(1, :), mask, 'tour', s=s)
    tour = a(1, 1) + sum(b) + count(mask) + sum(s%x) + r(2)
  end function
  subroutine keep(f)
    procedure(unary) :: f
    kept => f
  end subroutine
  real(8) function use_kept(x)
    real(8), intent(in) :: x
    use_kept = kept(x)
  end function
  subroutine choose(f)
    procedure(unary), pointer, intent(inout) :: f
    f => use_kept
  end subroutine
  real(8) function cube(x)
    real(8), intent(in) :: x
    cube = x**3
  end function
end module

      double precision function old(f, g)
        double precision f, x(2)
        external f, g
        x = [2, 3]
        call g(2, x)
        old = f(x(2))
      end
