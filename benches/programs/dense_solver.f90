! Gaussian elimination with partial pivoting, by columns and in Fortran 77's style.
program dense_solver
  parameter (n = 400)
  double precision a(n, n), b(n), total
  integer pivots(n)
  total = 0
  do 30 k = 1, 16
    do 20 j = 1, n
      b(j) = 1
      do 10 i = 1, n
        a(i, j) = mod(i*i*31 + j*17 + i*j*7 + k, 1009)/1009d0 - 0.5d0
10    continue
20  continue
    call factor(a, n, n, pivots)
    call solve(a, n, n, pivots, b)
    total = total + b(1) + b(n)
30 continue
  print *, total
end

subroutine factor(a, lda, n, pivots)
  double precision a(lda, *), t
  integer pivots(*)
  do 20 k = 1, n - 1
    l = largest(n - k + 1, a(k, k)) + k - 1
    pivots(k) = l
    t = a(l, k)
    a(l, k) = a(k, k)
    a(k, k) = t
    do 5 i = k + 1, n
      a(i, k) = -a(i, k)/t
5   continue
    do 10 j = k + 1, n
      t = a(l, j)
      a(l, j) = a(k, j)
      a(k, j) = t
      call add(n - k, t, a(k + 1, k), 1, a(k + 1, j), 1)
10  continue
20 continue
end

subroutine solve(a, lda, n, pivots, b)
  double precision a(lda, *), b(*), t
  integer pivots(*)
  do 10 k = 1, n - 1
    t = b(pivots(k))
    b(pivots(k)) = b(k)
    b(k) = t
    call add(n - k, t, a(k + 1, k), 1, b(k + 1), 1)
10 continue
  do 20 k = n, 1, -1
    b(k) = b(k)/a(k, k)
    call add(k - 1, -b(k), a(1, k), 1, b, 1)
20 continue
end

function largest(n, x)
  double precision x(*), most
  largest = 1
  most = abs(x(1))
  do 10 i = 2, n
    if (abs(x(i)) .le. most) go to 10
    largest = i
    most = abs(x(i))
10 continue
end

subroutine add(n, factor, x, incx, y, incy)
  double precision factor, x(*), y(*)
  if (n .le. 0 .or. factor .eq. 0) return
  ix = 1
  iy = 1
  do 10 i = 1, n
    y(iy) = y(iy) + factor*x(ix)
    ix = ix + incx
    iy = iy + incy
10 continue
end
