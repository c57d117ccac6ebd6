program concurrent
  implicit none
  type pair
    integer :: a = 7
    integer, allocatable :: b(:)
  end type
  integer :: i, j, grid(3, 4), total, scratch, start, most, row(3)
  real :: product
  logical :: every
  character(4) :: word
  type(pair) :: p
  grid = 0; total = 100; scratch = -1; start = 5; most = 0; product = 1; every = .true.
  row = [1, 2, 3]; word = 'abcd'
  do concurrent(i=1:3, j=4:1:-1, i /= j)
    grid(i, j) = 10*i + j
  end do
  do concurrent(i=1:3) local(scratch) local_init(start) shared(grid)
    scratch = 2*i
    start = start + scratch
    grid(i, i) = start
  end do
  print *, grid, scratch, start
  do concurrent(i=1:3) local_init(row, word)
    row(i) = 0
    word(i:i) = 'z'
    grid(i, 1) = sum(row) + index(word, 'z')
  end do
  print *, grid(:, 1), row, word
  do concurrent(i=1:4) reduce(+:total) reduce(max:most) reduce(*:product) reduce(.and.:every)
    total = total + i
    most = max(most, grid(2, i))
    product = product*i
    every = every .and. i < 4
  end do
  print *, total, most, product, every
  do concurrent(i=1:3) reduce(+:row)
    row = row + i
  end do
  print *, row
end program
