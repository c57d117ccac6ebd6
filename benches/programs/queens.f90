! Recursion, branches and automatic arrays.
program queens
  implicit none
  print '(i0)', solutions([integer ::], 12)
contains
  recursive integer function solutions(placed, n) result(total)
    integer, intent(in) :: placed(:), n
    integer :: next(size(placed) + 1), column, row
    total = 1
    if (size(placed) == n) return
    total = 0
    next(2:) = placed
    columns: do column = 1, n
      do row = 1, size(placed)
        if (placed(row) == column .or. abs(placed(row) - column) == row) cycle columns
      end do
      next(1) = column
      total = total + solutions(next, n)
    end do columns
  end function
end program
