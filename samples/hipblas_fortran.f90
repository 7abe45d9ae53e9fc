! C = A B on the device, through hipBLAS's interface and iso_c_binding, checked against Fortran's own matmul.
program hipblas_fortran
  use, intrinsic :: iso_c_binding
  implicit none

  interface
    integer(c_int) function hipMalloc(memory, bytes) bind(c, name="hipMalloc")
      import
      type(c_ptr) :: memory
      integer(c_size_t), value :: bytes
    end function

    integer(c_int) function hipFree(memory) bind(c, name="hipFree")
      import
      type(c_ptr), value :: memory
    end function

    integer(c_int) function hipblasCreate(handle) bind(c, name="hipblasCreate")
      import
      type(c_ptr) :: handle
    end function

    integer(c_int) function hipblasDestroy(handle) bind(c, name="hipblasDestroy")
      import
      type(c_ptr), value :: handle
    end function

    integer(c_int) function hipblasSetMatrix(rows, cols, bytes, a, lda, b, ldb) bind(c, name="hipblasSetMatrix")
      import
      integer(c_int), value :: rows, cols, bytes, lda, ldb
      type(c_ptr), value :: a, b
    end function

    integer(c_int) function hipblasGetMatrix(rows, cols, bytes, a, lda, b, ldb) bind(c, name="hipblasGetMatrix")
      import
      integer(c_int), value :: rows, cols, bytes, lda, ldb
      type(c_ptr), value :: a, b
    end function

    integer(c_int) function hipblasDgemm(handle, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc) &
        bind(c, name="hipblasDgemm")
      import
      type(c_ptr), value :: handle, a, b, c
      integer(c_int), value :: transa, transb, m, n, k, lda, ldb, ldc
      real(c_double), intent(in) :: alpha, beta
    end function
  end interface

  integer(c_int), parameter :: n = 40, bytes = 8, op_n = 111
  real(c_double), target :: a(n, n), b(n, n), c(n, n)
  type(c_ptr) :: handle, on_device(3)
  integer :: i

  call random_number(a)
  call random_number(b)
  call require(hipblasCreate(handle))
  do i = 1, 3
    call require(hipMalloc(on_device(i), c_sizeof(a)))
  end do

  call require(hipblasSetMatrix(n, n, bytes, c_loc(a), n, on_device(1), n))
  call require(hipblasSetMatrix(n, n, bytes, c_loc(b), n, on_device(2), n))
  call require(hipblasDgemm(handle, op_n, op_n, n, n, n, 1d0, on_device(1), n, on_device(2), n, 0d0, on_device(3), n))
  call require(hipblasGetMatrix(n, n, bytes, on_device(3), n, c_loc(c), n))

  do i = 1, 3
    call require(hipFree(on_device(i)))
  end do
  call require(hipblasDestroy(handle))
  print '(a, es8.1)', "The largest difference from matmul is ", maxval(abs(c - matmul(a, b)))
  if (.not. all(abs(c - matmul(a, b)) < 1d-12)) error stop "the product is wrong"

contains

  subroutine require(status)
    integer(c_int), intent(in) :: status
    if (status == 0) return
    print '(a, i0)', "A call failed with status ", status
    stop 1
  end subroutine

end program
