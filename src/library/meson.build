api_c = custom_target(
  input: 'api.pyx',
  output: 'api.translated',
  depend_files: stages,
  command: [translate, '@INPUT@', '-o', '@OUTPUT@'],
)
plain_h = custom_target(
  input: api_c,
  output: 'plain.h',
  command: [find_program('python3'), files('without_python.py'), '@INPUT@', '@OUTPUT@'],
)

parts = []
foreach name, flags : builds
  parts += static_library(
    name,
    ['build.c', plain_h],
    c_args: core_flags + flags + ['-DBUILD=ubmfast_build_' + name, '-DBUILD_NAME="@0@"'.format(name)],
    include_directories: core_includes,
    gnu_symbol_visibility: 'hidden',
    pic: true,
  )
endforeach

# The compiler does not tell the build that choice.c holds the models, so their hashes do.
models = meson.project_source_root() / 'ubmfast' / 'models'
stamp = ''
foreach name : ['encoder-2', 'ubm', 'encoder-1']
  stamp += import('fs').hash(models / name + '.pack', 'md5')
endforeach

libm = cc.find_library('m', required: false)
ubmfast = both_libraries(
  'ubmfast',
  'choice.c',
  c_args: ['-Wa,-I' + models, '-DMODELS_' + stamp, '-DVERSION="@0@"'.format(meson.project_version())],
  include_directories: core_includes,
  link_whole: parts,
  dependencies: libm,
  gnu_symbol_visibility: 'hidden',
  version: meson.project_version(),
  soversion: 0,
  install: true,
)
install_headers('ubmfast.h')
import('pkgconfig').generate(ubmfast, description: 'Real-time speaker segmentation for broadcast streams')
ubmfast_static = declare_dependency(link_with: ubmfast.get_static_lib(), include_directories: '.', dependencies: libm)
