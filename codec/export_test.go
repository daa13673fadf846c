package codec

const MaxUserNamespaces = maxUserNamespaces
