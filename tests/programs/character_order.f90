! Comparisons of texts of every length up to 2, with blanks and codes on both sides of them.
program order
  implicit none
  character(2) :: texts(6)
  character(72) :: line
  integer :: i, j, m, n, at
  texts = ['ab', 'a ', '  ', achar(9)//'a', char(200)//'a', 'a'//char(200)]
  do i = 1, size(texts)
    do m = 0, 2
      at = 0
      do j = 1, size(texts)
        do n = 0, 2
          write (line(at + 1:at + 4), '(3l1)') texts(i) (:m) < texts(j) (:n), &
            texts(i) (:m) == texts(j) (:n), lgt(texts(i) (:m), texts(j) (:n))
          at = at + 4
        end do
      end do
      print '(a)', line
    end do
  end do
  call against_literals()
contains
  ! One character is changed, at each place, in texts that are as long as the literal or not.
  subroutine against_literals()
    character(*), parameter :: word = 'mnmnmnmnm'
    character(4), parameter :: codes = achar(9)//'mn'//char(200)
    character(9) :: text
    integer :: place, code, length
    do place = 1, 9
      do code = 1, 4
        text = word
        text(place:place) = codes(code:code)
        do length = 0, 9
          print '(*(l1))', text(:length) < word(:2), word(:3) < text(:length), &
            text(:length) >= word(:4), text(:length) == word(:5), text(:length) > word(:6), &
            word(:7) >= text(:length), text(:length) <= word(:8), text(:length) < word, &
            text(:3) == word(:3), text(2:9) /= word(2:9), text(:4) < word(:3)
        end do
      end do
    end do
  end subroutine
end program
