program loops
  implicit none
  integer :: i, j, n, total
  integer(1) :: small
  integer(8) :: big
  n = 0
  do i = 10, 1, -3
    n = n + i
  end do
  print *, i, n
  do i = 5, 4
    print *, 'never'
  end do
  print *, i
  total = 0
  outer: do i = 1, 10
    do j = 1, 10
      if (j > i) cycle outer
      if (i*j > 40) exit outer
      total = total + j
    end do
  end do outer
  print *, i, j, total
  do small = -120, 120, 60
    write (*, '(i5)', advance='no') small
  end do
  do big = huge(big) - 5, huge(big) - 2, 2
    print *, big
  end do
  do while (n > 1)
    n = merge(n/2, 3*n + 1, mod(n, 2) == 0)
    total = total + 1
  end do
  print *, total, (i*i, i=1, 9, n + 1), [(j, j=3, 1, -1)]
end program
