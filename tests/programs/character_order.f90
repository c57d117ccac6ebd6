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
end program
