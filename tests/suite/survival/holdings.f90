! Ways to hold memory at the moment that a call fails.
module holdings
  use iso_c_binding
  implicit none
  type node
    real, allocatable :: values(:)
    type(node), allocatable :: next
  end type
  type, extends(node) :: labelled
    character(:), allocatable :: label
  end type
  type plan
    integer :: how
    type(c_funptr) :: callback
  end type
  real, allocatable :: in_module(:)
  type(node) :: node_in_module
  real, pointer :: pointed(:)
contains
  recursive integer function fail(p)
    type(plan), intent(in) :: p
    integer, pointer, volatile :: nowhere
    integer, volatile :: zero
    procedure(), pointer :: callback
    fail = 1
    zero = 0
    select case (p%how)
    case (1); stop
    case (2); fail = p%how / zero
    case (3); nowhere => null(); nowhere = 1
    case (4); fail = descend(1)
    case (5); call c_f_procpointer(p%callback, callback); call callback()
    end select
  end

  recursive integer function descend(depth) result(total)
    integer :: depth
    type(node) :: mine
    real, allocatable :: more(:)
    allocate (mine%values(10), mine%next, more(10))
    total = descend(depth + 1) + 1
  end

  recursive function grown(p, n, fails) result(made)
    type(plan), intent(in) :: p
    integer, intent(in) :: n
    logical, intent(in) :: fails
    type(node) :: made
    allocate (made%next)
    made%values = spread(1.0, 1, n)
    made%next%values = made%values
    if (fails) made%values = fail(p)
  end

  recursive function filled(p, n, fails) result(made)
    type(plan), intent(in) :: p
    integer, intent(in) :: n
    logical, intent(in) :: fails
    real, allocatable :: made(:)
    allocate (made(n), source=2.0)
    if (fails) made = fail(p)
  end

  recursive function nodes(p, n) result(made)
    type(plan), intent(in) :: p
    integer, intent(in) :: n
    type(node), allocatable :: made(:)
    allocate (made(n), source=grown(p, n, .false.))
  end

  recursive subroutine take(p, x)
    type(plan), intent(in) :: p
    real :: x(*)
    x(1) = fail(p)
  end

  recursive subroutine take_nodes(p, x)
    type(plan), intent(in) :: p
    type(node), intent(in) :: x(:)
    if (fail(p) > size(x)) stop 9
  end

  recursive subroutine take_node(p, x)
    type(plan), intent(in) :: p
    type(node), value :: x
    if (fail(p) > size(x%values)) stop 9
  end

  recursive subroutine take_text(p, text)
    type(plan), intent(in) :: p
    character(*) :: text
    if (fail(p) > len(text)) stop 9
  end

  recursive subroutine refill(p, x)
    type(plan), intent(in) :: p
    real, allocatable, intent(out) :: x(:)
    allocate (x(7))
    x = fail(p)
  end

  recursive subroutine apply(it)
    procedure() :: it
    call it()
  end

  recursive subroutine automatic(p, n)
    type(plan), intent(in) :: p
    integer :: n
    real :: work(n * 1000)
    type(node) :: list(n)
    work = 1
    list(n)%values = work(1:n)
    call take(p, work)
  end

  recursive subroutine hold(way, how, callback) bind(c)
    integer(c_int), value :: way, how
    type(c_funptr), value :: callback
    type(plan) :: p
    real, allocatable :: a(:), b(:)
    real :: square(8, 8)
    character(:), allocatable :: text
    character(40) :: line
    class(node), allocatable :: any
    class(*), allocatable :: anything
    type(node) :: one, few(3), many(100)
    type(node), allocatable :: list(:)
    integer :: i, n
    p = plan(how, callback)
    n = 20 + way
    square = 1
    line = 'some words'
    allocate (a(n), source=1.0)
    select case (way)
    case (0); call take(p, a)
    case (1); b = a; b = [b, a]; text = trim(line)//'!'; call take(p, b)
    case (2); call take(p, a + 1)
    case (3); call take(p, matmul(square, square))
    case (4); call take(p, square(1, :))
    case (5); call take(p, filled(p, n, .false.))
    case (6); b = filled(p, n, .true.)
    case (7); one = grown(p, n, .true.)
    case (8); call take_node(p, grown(p, n, .false.))
    case (9); one = grown(p, n, .false.); few = one; many(n) = one; list = few; call take_node(p, one)
    case (10)
      allocate (any, source=labelled(values=a, label='a label'))
      anything = any
      call take(p, a)
    case (11); call take_text(p, trim(line))
    case (12); call move_alloc(a, b); call refill(p, b)
    case (13); call automatic(p, n)
    case (14); call apply(inner)
    case (15)
      do i = 1, 3
        block
          real, allocatable :: local(:)
          local = a * i
          if (i == 3) call take(p, local)
        end block
      end do
    case (16); b = [(filled(p, i, i == 9), i=1, 9)]
    case (17); call take_node(p, node(a))
    case (18); call take_nodes(p, nodes(p, 3))
    case (19); list = nodes(p, 3); call take_nodes(p, cshift(list, 1))
    case (20); b = filled(p, n, .false.) + 1; deallocate (a, b); i = fail(p)
    case (21); write (line, *) sum(a + 1), fail(p)
    end select
  contains
    recursive subroutine inner()
      call take(p, a)
    end
  end

  ! Each of these outlives the call that fails, and the next call counts them.
  integer(c_int) function keep(how, callback) bind(c)
    integer(c_int), value :: how
    type(c_funptr), value :: callback
    real, allocatable, save :: saved(:)
    real, allocatable :: local(:)
    type(node) :: one
    if (how == 0) then
      keep = sum(saved) + sum(in_module) + sum(pointed) + sum(node_in_module%next%values)
      deallocate (saved, in_module, pointed, node_in_module%next)
      return
    end if
    allocate (saved(10), pointed(20), local(30), source=1.0)
    call move_alloc(local, in_module)
    one = grown(plan(0, callback), 40, .false.)
    call move_alloc(one%next, node_in_module%next)
    keep = fail(plan(how, callback))
  end
end
