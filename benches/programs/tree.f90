! Pointers, allocation and recursion.
program tree
  implicit none
  type :: node
    integer :: key
    type(node), pointer :: left => null(), right => null()
  end type
  type(node), pointer :: root => null()
  integer :: i
  do i = 1, 2000000
    call insert(root, int(mod(i*7919_8, 10007_8)))
  end do
  print *, depth(root)
contains
  recursive subroutine insert(at, key)
    type(node), pointer, intent(inout) :: at
    integer, intent(in) :: key
    if (.not. associated(at)) then
      allocate (at)
      at%key = key
    else if (key < at%key) then
      call insert(at%left, key)
    else if (key > at%key) then
      call insert(at%right, key)
    end if
  end subroutine
  recursive integer function depth(at) result(d)
    type(node), pointer, intent(in) :: at
    d = 0
    if (associated(at)) d = 1 + max(depth(at%left), depth(at%right))
  end function
end program
