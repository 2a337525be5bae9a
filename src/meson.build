# The core is translated once, and compiled once for each instruction set.
cc = meson.get_compiler('c')
translate = [
  find_program('cython', version: '>=3.1'), '-3', '--fast-fail', '-I', meson.current_source_dir(),
  '-X', 'boundscheck=False,wraparound=False,cdivision=True,initializedcheck=False,auto_pickle=False',
]
# Cython's own list of dependencies misses `from package cimport module`.
stages = files(run_command('find', '.', '../ubmfast', '-name', '*.pxd', check: true).stdout().strip().split('\n'))
core_includes = include_directories('.')
core_flags = ['-ffp-contract=fast', '-fno-math-errno'] + cc.get_supported_arguments(
  '-Wno-maybe-uninitialized', '-Wno-unused-function',  # which Cython's own code trips
)

builds = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  builds += {
    'avx2': ['-mavx2', '-mfma', '-mbmi'],
    'avx512': ['-mavx512f', '-mavx512dq', '-mavx512vl', '-mavx512bw', '-mavx512vnni', '-mfma', '-mbmi'],
  }
elif host_machine.cpu_family() == 'aarch64' and host_machine.system() == 'linux'
  builds += {'dotprod': ['-march=armv8.2-a+dotprod']}
elif host_machine.cpu_family() == 'arm'
  # ARMv7's NEON takes denormals for zero, so GCC uses it for floats only when told that this is safe.
  builds = {'baseline': ['-mfpu=neon', '-funsafe-math-optimizations', '-fno-associative-math', '-fno-reciprocal-math']}
endif

if not get_option('python')
  subdir_done()
endif

py = import('python').find_installation(pure: false)
core_c = custom_target(
  input: 'core.pyx',
  output: 'core.c',
  depend_files: stages,
  command: [translate, '--module-name', 'ubmfast._builds.core', '-I', meson.project_source_root(), '@INPUT@', '-o', '@OUTPUT@'],
)

foreach name, flags : builds
  py.extension_module(
    name,
    core_c,
    c_args: core_flags + flags + ['-DPyInit_core=PyInit_' + name],
    include_directories: core_includes,
    subdir: 'ubmfast/_builds',
    install: true,
  )
endforeach

cpu_c = custom_target(input: 'cpu.pyx', output: 'cpu.c', command: [translate, '@INPUT@', '-o', '@OUTPUT@'])
py.extension_module('cpu', cpu_c, include_directories: core_includes, subdir: 'ubmfast/_builds', install: true)
