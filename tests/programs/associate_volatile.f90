program names
  implicit none
  integer, volatile :: counter, list(3)
  integer :: grid(3, 3), cell
  integer(8) :: address
  pointer(address, cell)
  grid = 1
  counter = 2
  list = counter
  associate (row => grid(2, :), total => sum(grid) + list)
    row(2:) = total(:2)
  end associate
  address = loc(grid(3, 3))
  cell = 7
  print *, grid, list(2:)
end program
