#!/bin/sh
# Regenerates calls.tsv from the installed HIP 7.2 headers:
#     CLR_ROCM=7 cargo xtask rocm -- hip-api/src/tracer/generate.sh
# A row is a call, its number, and the offset and size of each parameter in hip_api_data_t. The first row has that
# structure's size. hip6-calls.tsv keeps the rows that HIP 6.4's headers give otherwise.
set -eu
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
header=$(hipconfig --path)/include/hip/amd_detail/hip_prof_str.h
{
    echo '#include <hip/hip_runtime_api.h>'
    echo '#include <hip/amd_detail/hip_prof_str.h>'
    echo '#define FIELD(f) printf("\t%zu:%zu", offsetof(hip_api_data_t, args.f), sizeof(((hip_api_data_t*)0)->args.f));'
    echo 'int main() { printf("%zu", sizeof(hip_api_data_t));'
    awk '
        /^  HIP_API_ID_.* = [0-9]+,$/ && !/NONE|FIRST|LAST|RESERVED/ { sub(/HIP_API_ID_/, ""); number[$1] = $3 + 0; order[++count] = $1 }
        /^    struct \{/ { fields = "" }
        /^      .*;$/ && !/__val;/ { sub(/;/, ""); fields = fields " " $NF }
        /^    \} .*;$/ { sub(/;/, ""); parameters[$2] = fields }
        END {
            for (i = 1; i <= count; i++) {
                printf "printf(\"\\n%s\\t%d\");", order[i], number[order[i]]
                for (j = 1; j <= split(parameters[order[i]], field); j++) printf " FIELD(%s.%s)", order[i], field[j]
                print ""
            }
        }' "$header"
    echo 'puts(""); }'
} > "$work/layout.cpp"
g++ -w -D__HIP_PLATFORM_AMD__ -include cstddef -include cstdio "$work/layout.cpp" -o "$work/layout"
"$work/layout" > calls.tsv
