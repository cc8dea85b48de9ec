# Prints the declarations of larder.h, as cbindgen lays it out, one a line. A field has its place in
# its struct, so that a field added anywhere but at the end changes the lines of others.

{ sub(/ *\/\/.*/, ""); sub(/^ +/, "") }

# The version rises with each addition.
/^#define / { if (NF > 2 && $2 != "LARDER_ABI_VERSION") print; next }
/^(#|\/?\*|$)/ || /^extern "C"/ || /^[{}]$/ { next }

/^enum [a-z_]+$/ { owner = $0; next }
/^typedef (struct|enum|union) [a-z_]+ \{$/ { owner = $2 " " $3; place = 0; next }
/^\}/ { owner = ""; next }
/^:/ { print owner " " $0; next }
owner ~ /^enum/ { sub(/,$/, ""); print owner ": " $0; next }

{ text = text (text ? " " : "") $0 }
/;$/ { print (owner ? owner " [" place++ "]: " : "") text; text = "" }
