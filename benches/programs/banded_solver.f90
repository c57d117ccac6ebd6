! Cholesky's method for a band matrix, and Thomas's for a tridiagonal one, in Fortran 77's style.
program banded_solver
  implicit double precision (a-h, o-z)
  parameter (n = 4000, m = 40)
  common /work/ band(m + 1, n), x(n), sub(n), diag(n), sup(n), spare(n)
  total = 0
  do 30 k = 1, 20
    do 20 j = 1, n
      band(1, j) = 2*m + k
      do 10 i = 2, m + 1
        band(i, j) = -1d0/i
10    continue
      x(j) = mod(j, 7)
      sub(j) = -1
      diag(j) = 2 + 1d0/k
      sup(j) = -1
20  continue
    call factor(band, m, n)
    do 25 l = 1, 100
      x(l) = x(l) + band(1, l)
      call thomas(n, sub, diag, sup, x, spare)
      do 22 j = 1, n
        x(j) = x(j)/k + 1
22    continue
25  continue
    total = total + band(1, n) + x(n/2)
30 continue
  print *, total
end

subroutine factor(band, m, n)
  implicit double precision (a-h, o-z)
  dimension band(m + 1, n)
  do 40 j = 1, n
    band(1, j) = sqrt(band(1, j))
    last = min(m, n - j)
    do 10 i = 1, last
      band(i + 1, j) = band(i + 1, j)/band(1, j)
10  continue
    do 30 k = 1, last
      do 20 i = k, last
        band(i - k + 1, j + k) = band(i - k + 1, j + k) - band(i + 1, j)*band(k + 1, j)
20    continue
30  continue
40 continue
end

subroutine thomas(n, a, b, c, x, w)
  implicit double precision (a-h, o-z)
  dimension a(n), b(n), c(n), x(n), w(n)
  w(1) = c(1)/b(1)
  x(1) = x(1)/b(1)
  do 10 i = 2, n
    t = 1/(b(i) - a(i)*w(i - 1))
    w(i) = c(i)*t
    x(i) = (x(i) - a(i)*x(i - 1))*t
10 continue
  do 20 i = n - 1, 1, -1
    x(i) = x(i) - w(i)*x(i + 1)
20 continue
end
