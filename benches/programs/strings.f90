! Substrings, comparison and concatenation.
program strings
  implicit none
  character(200) :: text
  character(:), allocatable :: joined
  integer :: i, k, total
  text = repeat('the quick brown fox ', 10)
  total = 0
  do k = 1, 120000
    do i = 1, len(text) - 2
      if (text(i:i) == 'o') total = total + 1
      if (text(i:i + 2) == 'fox') total = total + iachar(text(i:i))
    end do
    joined = trim(text(:mod(k, 50)))//'!'
    total = total + len(joined) + index(text, 'brown')
  end do
  print *, total
end program
