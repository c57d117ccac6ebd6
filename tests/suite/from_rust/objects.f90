module a_module_of_objects
  implicit none
  integer :: finalized = 0
  type :: part
    integer :: id = 7
    character(:), allocatable :: name
    real(8), allocatable :: weights(:)
  contains
    final :: release
  end type
  type, abstract :: shape
    integer :: n = 2
  contains
    procedure(measure), deferred :: area
    procedure :: by_number, by_list
    procedure, pass(me) :: between
    procedure, nopass :: dimensions
    generic :: grow => by_number, by_list
  end type
  type, extends(shape) :: square
    real(8) :: side = 1
  contains
    procedure :: area => square_area
  end type
  type, extends(square) :: frame
    real(8) :: hole = 0.5
  contains
    procedure :: area => frame_area
  end type
  type :: machine
    logical(1) :: on = .true.
    character(4) :: code = 'none'
    type(part) :: main
    type(part), allocatable :: spares(:)
    integer, allocatable :: count, grid(:, :)
    character(:), allocatable :: labels(:)
    class(shape), allocatable :: outline
    real(8), pointer :: watched(:) => null()
    procedure(unary), pointer, nopass :: rule => null()
    integer, private :: secret = 3
    integer(2) :: last = -1
  end type
  type :: unused
    real, allocatable :: x(:)
    integer :: k = 9
  end type
  type :: a_type_whose_name_is_long_enough_to_be_hashed
    integer :: k = 8
  end type
  type, bind(c) :: pair
    integer :: i
    real(8) :: x
  end type
  abstract interface
    real(8) function measure(me)
      import
      class(shape), intent(in) :: me
    end function
    real(8) function unary(x)
      real(8), intent(in) :: x
    end function
  end interface
  type(machine) :: current
  real(8), target :: store(4) = [1, 2, 3, 4]
contains
  impure elemental subroutine release(it)
    type(part), intent(inout) :: it
    if (allocated(it%name)) finalized = finalized + it%id
  end subroutine
  real(8) function square_area(me)
    class(square), intent(in) :: me
    square_area = me%side**2
  end function
  real(8) function frame_area(me)
    class(frame), intent(in) :: me
    frame_area = me%side**2 - me%hole**2
  end function
  subroutine by_number(me, by)
    class(shape), intent(inout) :: me
    integer, intent(in) :: by
    me%n = me%n + by
  end subroutine
  subroutine by_list(me, by)
    class(shape), intent(inout) :: me
    integer, intent(in) :: by(me%n)
    me%n = sum(by)
  end subroutine
  real(8) function between(low, me, high)
    real(8), intent(in) :: low, high
    class(shape), intent(in) :: me
    between = min(max(me%area(), low), high)
  end function
  integer function dimensions()
    dimensions = 2
  end function

  subroutine assemble(m)
    type(machine), intent(out) :: m
    m%main%name = 'motor'; m%main%weights = [1, 2, 3]; m%count = 4; m%labels = ['left ', 'right']
    allocate(m%spares(0:1), m%grid(-1:0, 2))
    m%spares(1)%id = 100; m%spares(1)%name = 'belt'; m%grid = reshape([1, 2, 3, 4], [2, 2])
    allocate(m%outline, source=frame(side=3))
    m%watched => store(4:1:-2); m%rule => halve
  end subroutine
  real(8) function inspect(m)
    type(machine), intent(in) :: m
    inspect = sum(m%main%weights) + len(m%main%name) + m%count + m%grid(1, 2) + m%outline%area() + m%last
    inspect = m%rule(inspect + m%spares(2)%id)
  end function
  real(8) function halve(x)
    real(8), intent(in) :: x
    halve = x / 2
  end function
  type(part) function made(id)
    integer, intent(in) :: id
    made%id = id; made%name = 'made'; made%weights = [0.5]
  end function
  subroutine remake(all, n)
    type(part), allocatable, intent(out) :: all(:)
    integer, intent(in) :: n
    integer :: i
    allocate(all(n))
    do i = 1, n
      all(i)%id = i; all(i)%name = repeat('x', i)
    end do
  end subroutine
  integer function total(all)
    type(part), intent(in) :: all(:)
    total = sum(all%id)
  end function
  type(pair) function swapped(p, all)
    type(pair), value :: p
    type(pair), intent(inout) :: all(:)
    swapped = all(2); all(2) = p
  end function
end module
