! An edit distance, a knapsack, and all shortest paths.
program dynamic_programming
  implicit none
  integer, parameter :: n = 3000, capacity = 50000, nodes = 400
  integer, allocatable :: table(:, :), best(:), distance(:, :)
  integer :: s(n), t(n), i, j, k, weight
  s = [(mod(i*i, 7), i = 1, n)]
  t = [(mod(i*5 + i/9, 7), i = 1, n)]
  allocate (table(0:n, 0:1), best(0:capacity), distance(nodes, nodes))
  do k = 1, 4
    table(:, 0) = [(i, i = 0, n)]
    do j = 1, n
      table(0, mod(j, 2)) = j
      call next_row(table(:, 1 - mod(j, 2)), table(:, mod(j, 2)), t(j) + k/4)
    end do
    print *, table(n, 0)
  end do

  best = 0
  do k = 1, 1000
    weight = 50 + mod(k*k, 331)
    do i = capacity, weight, -1
      best(i) = max(best(i), best(i - weight) + mod(k*37, 101))
    end do
  end do
  print *, best(capacity)

  distance = reshape([(1 + mod(i*7919, 1000), i = 1, nodes**2)], shape(distance))
  do k = 1, nodes
    do j = 1, nodes
      weight = distance(k, j)
      do i = 1, nodes
        distance(i, j) = min(distance(i, j), distance(i, k) + weight)
      end do
    end do
  end do
  print *, sum(distance)
contains
  subroutine next_row(above, row, letter)
    integer, intent(in) :: above(0:n), letter
    integer, intent(inout) :: row(0:n)
    integer :: i
    do i = 1, n
      row(i) = min(above(i) + 1, above(i - 1) + merge(0, 1, s(i) == letter), row(i - 1) + 1)
    end do
  end subroutine
end program
