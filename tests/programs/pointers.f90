program pointers
  implicit none
  type node
    integer :: value
    type(node), pointer :: next => null()
  end type
  integer, target, save :: store(12) = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]
  integer, pointer :: p(:) => store(2:8:3), grid(:, :), one => store(4)
  type(node), pointer :: head, new, some(:)
  type(node), target :: nodes(3)
  integer :: i
  print *, p, one, associated(p, store(2:8:3)), associated(p, store)
  grid(0:1, 5:7) => store(::2)
  p(-1:) => grid(1, :)
  print *, grid, lbound(grid), p, lbound(p), p(0)
  nodes%value = [7, 8, 9]
  some(-2:) => nodes
  print *, lbound(some), ubound(some), some(-1)%value
  p => nodes%value
  last(p) = 0
  print *, p
  nullify (head)
  do i = 1, 3
    allocate (new)
    new = node(i, head)
    head => new
  end do
  do while (associated(head))
    print *, head%value
    new => head%next
    deallocate (head)
    head => new
  end do
contains
  function last(v)
    integer, pointer :: v(:), last
    last => v(ubound(v, 1))
  end function
end program
